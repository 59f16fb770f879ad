// Cuts what ties an object to its namespace, its cluster and the tools that deployed it.
import { GENERATED_FOR } from "../../model/expose-annotations.ts";
import { isKind } from "../../model/kinds.ts";
import { FAILED_MARK, OWN_ANNOTATIONS, PART_OF, VERSION } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { CHANGE_CAUSE, RESTARTED_AT, templatePathOf } from "../../model/pod-template.ts";
import { secretValuesOf } from "../../model/secret-values.ts";
import { at, fieldsAt, itemsAt, textAt, withValue } from "../../util/data.ts";
import { withoutDefaults } from "./defaults.ts";
import { without } from "./without.ts";

const MARKS = new Set([...OWN_ANNOTATIONS, GENERATED_FOR, PART_OF, VERSION, FAILED_MARK, RESTARTED_AT, CHANGE_CAUSE]);
const BOOKKEEPING = [
  // The expose annotations go, because what they generated is exported itself and would be generated twice.
  /^tiderun\.dev\/(expose(-.+)?|rollback-to|retry)$/,
  /^(pv\.kubernetes\.io|volume\.(beta\.)?kubernetes\.io\/(storage-provisioner|selected-node|storage-resizer))/,
  /^(meta\.helm\.sh\/|kapp\.k14s\.io\/(original|identity)|objectset\.rio\.cattle\.io\/|argocd\.argoproj\.io\/tracking-id)/,
  /^(cloud\.google\.com\/neg-status|ingress\.kubernetes\.io\/backends|field\.cattle\.io\/publicEndpoints)$/,
  /^(cni\.projectcalico\.org\/(podIPs?|containerID)|endpoints\.kubernetes\.io\/last-change-trigger-time)$/,
];
const JOB_LABEL = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;

function withoutMarks(object: KubeObject): KubeObject {
  const hasOwnSelector = !isKind(object, "Job.batch") || at(object, "spec", "manualSelector") === true;
  // An annotation that holds a Secret's value goes too. Some tools keep a copy of the whole manifest in one.
  const secrets = secretValuesOf(object).flatMap(({ value }) => (value.length >= 8 ? [value] : []));
  const isMark = (key: string, value: unknown): boolean =>
    MARKS.has(key) ||
    BOOKKEEPING.some((pattern) => pattern.test(key)) ||
    (!hasOwnSelector && JOB_LABEL.test(key)) ||
    secrets.some((secret) => String(value).startsWith("{") && String(value).includes(secret));
  const holders = [[], templatePathOf(object) ?? []].flatMap((path) =>
    ["labels", "annotations"].map((field) => [...path, "metadata", field]),
  );
  const paths = [
    ...holders.flatMap((path) =>
      Object.entries(fieldsAt(object, ...path)).flatMap(([key, value]) => (isMark(key, value) ? [[...path, key]] : [])),
    ),
    ["spec", "selector", VERSION],
    ["spec", "selector", "matchLabels", VERSION],
    ...(hasOwnSelector ? [] : [["spec", "selector"]]),
  ];
  return paths.reduce((left, path) => without(left, path), object);
}

function withoutAllocations(object: KubeObject): KubeObject {
  const fields: string[] = [];
  if (isKind(object, "Service")) {
    fields.push("clusterIPs", "ipFamilies", "healthCheckNodePort", "loadBalancerIP", "ports.*.nodePort");
    if (object.spec?.clusterIP !== "None") fields.push("clusterIP");
  } else if (isKind(object, "PersistentVolumeClaim")) fields.push("volumeName");
  else if (isKind(object, "PersistentVolume")) fields.push("claimRef");
  else if (isKind(object, "Pod")) fields.push("nodeName", "ephemeralContainers");
  const left = fields.reduce((rest, field) => without(rest, ["spec", ...field.split(".")]), object);
  if (!isKind(object, "ServiceAccount")) return left;
  const isToken = (name = ""): boolean => name.startsWith(`${object.metadata.name}-token-`);
  const secrets = itemsAt(object, "secrets").filter((secret) => !isToken(textAt(secret, "name")));
  return withValue(left, ["secrets"], secrets.length > 0 ? secrets : undefined);
}

/** Makes a manifest portable. It must already lack status and server metadata. `home` is the exported namespace. */
export function portable(object: KubeObject, home: string): KubeObject {
  let left = withoutDefaults(withoutAllocations(withoutMarks(object)));
  if (isKind(object, "RoleBinding.rbac.authorization.k8s.io") && object.metadata.namespace === home) {
    // A subject in the binding's own namespace loses that field, so that it moves with the binding.
    left = without(left, ["subjects", "*", "namespace"], (namespace) => namespace === home);
  }
  const { apiVersion, kind, metadata, ...rest } = left;
  const { name, namespace, labels, annotations } = metadata;
  const kept = Object.entries({ namespace: namespace === home ? undefined : namespace, labels, annotations });
  return { apiVersion, kind, metadata: { name, ...Object.fromEntries(kept.filter(([, value]) => value)) }, ...rest };
}
