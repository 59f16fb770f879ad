// Takes out the values that the API server would fill in by itself.
import { isDeepStrictEqual } from "node:util";
import { isKind } from "../../model/kinds.ts";
import { groupKindOf, type KubeObject } from "../../model/object.ts";
import { podLabelsOf, templatePathOf } from "../../model/pod-template.ts";
import { type Fields, textAt } from "../../util/data.ts";
import { without } from "./without.ts";

/** Defaults by dotted path, in which `*` is each item of a list. A function computes one from the field's parent. */
type Defaults = Readonly<Record<string, string | number | boolean | null | Fields | ((holder: Fields) => unknown)>>;

const under = (prefixes: readonly string[], defaults: Defaults): Defaults =>
  Object.fromEntries(
    prefixes.flatMap((prefix) => Object.entries(defaults).map(([path, value]) => [`${prefix}.${path}`, value])),
  );

function pullPolicyFor(container: Fields): string {
  const [name = "", digest] = (textAt(container, "image") ?? "").split("@");
  const tag = /:([^:/]+)$/.exec(name)?.[1];
  return tag === "latest" || (!tag && !digest) ? "Always" : "IfNotPresent";
}

/** The default type of a strategy, when it has no settings. One with settings keeps its type. */
const rollingWhenAlone = (strategy: Fields): string | undefined =>
  strategy.rollingUpdate ? undefined : "RollingUpdate";

const CONTAINER: Defaults = {
  imagePullPolicy: pullPolicyFor,
  terminationMessagePath: "/dev/termination-log",
  terminationMessagePolicy: "File",
  resources: {},
  "ports.*.protocol": "TCP",
  "env.*.valueFrom.fieldRef.apiVersion": "v1",
  "env.*.valueFrom.resourceFieldRef.divisor": "0",
  ...under(["lifecycle.preStop", "lifecycle.postStart"], { "httpGet.scheme": "HTTP" }),
  ...under(["readinessProbe", "livenessProbe", "startupProbe"], {
    timeoutSeconds: 1,
    periodSeconds: 10,
    successThreshold: 1,
    failureThreshold: 3,
    "httpGet.scheme": "HTTP",
    "grpc.service": "",
  }),
};

const POD: Defaults = {
  "metadata.creationTimestamp": null,
  ...under(["spec"], {
    restartPolicy: "Always",
    dnsPolicy: "ClusterFirst",
    schedulerName: "default-scheduler",
    terminationGracePeriodSeconds: 30,
    securityContext: {},
    enableServiceLinks: true,
    serviceAccount: (spec: Fields) => spec.serviceAccountName,
    serviceAccountName: "default",
    ...under(["containers.*", "initContainers.*"], CONTAINER),
    ...under(["volumes.*.configMap", "volumes.*.secret", "volumes.*.projected", "volumes.*.downwardAPI"], {
      defaultMode: 0o644,
    }),
    "volumes.*.downwardAPI.items.*.fieldRef.apiVersion": "v1",
    "volumes.*.hostPath.type": "",
  }),
};

const JOB: Defaults = {
  // `completions` defaults to 1 only when parallelism is 1 too. With parallelism alone, the Job is a work queue.
  completions: (spec: Fields) => ((spec.parallelism ?? 1) === 1 && spec.completionMode !== "Indexed" ? 1 : undefined),
  parallelism: 1,
  backoffLimit: (spec: Fields) => (spec.backoffLimitPerIndex === undefined ? 6 : undefined),
  completionMode: "NonIndexed",
  suspend: false,
  manualSelector: false,
  podReplacementPolicy: (spec: Fields) => (spec.podFailurePolicy ? "Failed" : "TerminatingOrFailed"),
};

/** Each kind's defaults, with paths under `spec`. */
const BY_KIND: Readonly<Record<string, Defaults>> = {
  "Deployment.apps": {
    revisionHistoryLimit: 10,
    progressDeadlineSeconds: 600,
    ...under(["strategy"], {
      "rollingUpdate.maxSurge": "25%",
      "rollingUpdate.maxUnavailable": "25%",
      type: rollingWhenAlone,
    }),
  },
  "StatefulSet.apps": {
    revisionHistoryLimit: 10,
    podManagementPolicy: "OrderedReady",
    serviceName: "",
    "updateStrategy.rollingUpdate.partition": 0,
    "updateStrategy.type": rollingWhenAlone,
    ...under(["persistentVolumeClaimRetentionPolicy"], { whenDeleted: "Retain", whenScaled: "Retain" }),
    ...under(["volumeClaimTemplates.*"], {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      "metadata.creationTimestamp": null,
      "spec.volumeMode": "Filesystem",
      status: { phase: "Pending" },
    }),
  },
  "DaemonSet.apps": {
    revisionHistoryLimit: 10,
    ...under(["updateStrategy"], {
      "rollingUpdate.maxSurge": 0,
      "rollingUpdate.maxUnavailable": 1,
      type: rollingWhenAlone,
    }),
  },
  "Job.batch": JOB,
  "CronJob.batch": {
    concurrencyPolicy: "Allow",
    suspend: false,
    successfulJobsHistoryLimit: 3,
    failedJobsHistoryLimit: 1,
    "jobTemplate.metadata.creationTimestamp": null,
    "jobTemplate.metadata": {},
  },
  Service: {
    type: "ClusterIP",
    sessionAffinity: "None",
    internalTrafficPolicy: "Cluster",
    externalTrafficPolicy: "Cluster",
    ipFamilyPolicy: "SingleStack",
    allocateLoadBalancerNodePorts: true,
    "ports.*.protocol": "TCP",
    "ports.*.targetPort": (port: Fields) => port.port,
  },
  PersistentVolumeClaim: { volumeMode: "Filesystem" },
  Pod: { priority: 0, preemptionPolicy: "PreemptLowerPriority" },
};

export function withoutDefaults(object: KubeObject): KubeObject {
  const templatePath = templatePathOf(object);
  const defaults: Defaults = {
    ...(templatePath && (templatePath.length > 0 ? under([templatePath.join(".")], POD) : POD)),
    ...under(["spec"], BY_KIND[groupKindOf(object)] ?? {}),
    ...(isKind(object, "Secret") && { type: "Opaque" }),
    ...(isKind(object, "Job.batch", "ReplicationController") && { "metadata.labels": podLabelsOf(object) }),
  };
  return Object.entries(defaults).reduce(
    (left, [path, usual]) =>
      without(left, path.split("."), (field, holder) =>
        isDeepStrictEqual(field, typeof usual === "function" ? usual(holder) : usual),
      ),
    object,
  );
}
