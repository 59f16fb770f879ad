// Turns each blue-green or canary Deployment into one that is named for its version, and points what refers to it there.
import { isKind, isWorkload } from "../../model/kinds.ts";
import { PREVIEW_OF, VERSION, VERSION_OF } from "../../model/marks.ts";
import { keyOf, type KubeObject, nameOf, withAnnotations, withLabels } from "../../model/object.ts";
import { containersOf, podLabelsOf } from "../../model/pod-template.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { indexByPodLabels, matches, selectorOf } from "../../model/selector.ts";
import { scaleTargetOf, targetPathOf } from "../../plan/autoscalers.ts";
import { configContentOf, withKeptKeys } from "../../plan/config-data.ts";
import { configKeysOf, keyedMark } from "../../plan/config-mark.ts";
import { toDesired } from "../../plan/resolve.ts";
import type { Desired, Live } from "../../plan/types.ts";
import { at, type Fields, fieldsAt, isFields, itemsAt, textAt, uniqueBy, withValue } from "../../util/data.ts";
import { withVersionLabel } from "../version-label.ts";

type Versioned = { plain: Desired; versioned: Desired; version: string; copies: Desired[] };

const suffixed = (name: string, suffix: string, longest = 253): string =>
  `${name.slice(0, longest - suffix.length - 1).replace(/[-.]+$/, "")}-${suffix}`;
const renamed = (object: KubeObject, name: string): KubeObject => withValue(object, ["metadata", "name"], name);
const reshaped = (desired: Desired, object: KubeObject): Desired => toDesired({ ...desired, object }, desired.type);

export function wantsVersioning({ object, settings }: Desired): boolean {
  return settings.strategy !== undefined && object.metadata.annotations?.[VERSION_OF] === undefined;
}

const REFERRING: Readonly<Record<string, string>> = {
  configMap: "ConfigMap",
  configMapRef: "ConfigMap",
  configMapKeyRef: "ConfigMap",
  secret: "Secret",
  secretRef: "Secret",
  secretKeyRef: "Secret",
  nodePublishSecretRef: "Secret",
  azureFile: "Secret",
};

/** `names` maps `Kind/name` to the name to use instead. */
function withReferences(value: unknown, names: ReadonlyMap<string, string>, kind?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => withReferences(item, names));
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => {
      const name = (key === "name" || key === "secretName") && names.get(`${kind}/${String(child)}`);
      return [key, name || withReferences(child, names, Object.hasOwn(REFERRING, key) ? REFERRING[key] : undefined)];
    }),
  );
}

/** The ConfigMaps and Secrets that a Deployment's versions get copies of. */
function copiedBy({ object, settings }: Desired, byKey: ReadonlyMap<string, Desired>): Desired[] {
  const used = settings.restartOnConfig === false ? [] : configKeysOf(object).flatMap((key) => byKey.get(key) ?? []);
  return used.filter((config) => !config.dormant && config.object.type !== "kubernetes.io/service-account-token");
}

/** The config whose live state `versionDeployments` needs. */
export function configToCopy(all: readonly Desired[]): Desired[] {
  const byKey = new Map(all.map((desired) => [desired.key, desired]));
  return [...new Set(all.filter(wantsVersioning).flatMap((plain) => copiedBy(plain, byKey)))];
}

/** Each version reads copies of its config, so that a change cannot reach the pods of another. */
function versionOf(plain: Desired, byKey: ReadonlyMap<string, Desired>, salt: string, live: Live): Versioned {
  const copied = copiedBy(plain, byKey).map((config) => {
    const whole = withKeptKeys(config.object, live.get(config.key));
    const { name, namespace } = config.object.metadata;
    const metadata = {
      name: suffixed(name, keyedMark(salt, configContentOf(whole)).slice(0, 8)),
      namespace,
      annotations: { [VERSION_OF]: name },
    };
    return { original: nameOf(config.object), copy: reshaped(config, { ...whole, metadata }) };
  });
  const names = new Map(copied.map(({ original, copy }) => [original, copy.object.metadata.name]));
  const path = ["spec", "template", "spec"];
  const object = withValue(plain.object, path, withReferences(at(plain.object, ...path), names));
  const version = keyedMark(salt, [at(object, "spec", "template"), at(object, "spec", "selector")]).slice(0, 8);
  const { name } = object.metadata;
  const marked = withAnnotations(withLabels(withVersionLabel(object, VERSION, version), { [VERSION]: version }), {
    [VERSION_OF]: name,
  });
  return {
    plain,
    versioned: reshaped(plain, renamed(marked, suffixed(name, version))),
    version,
    copies: copied.map(({ copy }) => copy),
  };
}

function previewOf({ plain, versioned, version }: Versioned, services: readonly KubeObject[]): Desired[] {
  const served = services.flatMap((service) => itemsAt(service, "spec", "ports"));
  const declared = containersOf(plain.object).flatMap((container) =>
    itemsAt(container, "ports").map((port): Fields => ({ ...port, port: port.containerPort })),
  );
  const unique = uniqueBy(served.length > 0 ? served : declared, ({ port, protocol = "TCP" }) =>
    JSON.stringify([port, protocol]),
  );
  const areNamed = new Set(unique.flatMap(({ name }) => name ?? [])).size === unique.length;
  const ports = unique.map(({ name, port, protocol, targetPort }, index) => {
    const fields = { name: areNamed || unique.length === 1 ? name : `port-${index + 1}`, port, protocol, targetPort };
    return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  });
  if (ports.length === 0) return [];
  const { name, namespace } = plain.object.metadata;
  const metadata = {
    name: suffixed(name.replaceAll(".", "-"), "preview", 63),
    namespace,
    annotations: { [PREVIEW_OF]: name },
  };
  const selector = { ...fieldsAt(versioned.object, "spec", "selector", "matchLabels"), [VERSION]: version };
  return [
    toDesired(
      {
        object: { apiVersion: "v1", kind: "Service", metadata, spec: { selector, ports } },
        source: plain.source,
        built: plain.built,
      },
      TYPES.Service,
    ),
  ];
}

/** A canary's own Service beside each of the Deployment's, so that a route can give the version a weight. */
function ownServicesOf({ plain, version }: Versioned, services: readonly KubeObject[]): Desired[] {
  if (plain.settings.strategy !== "canary") return [];
  return services.flatMap((service) => {
    const { name, namespace } = service.metadata;
    const annotations = { [PREVIEW_OF]: plain.object.metadata.name, [VERSION_OF]: name };
    const ports = itemsAt(service, "spec", "ports").map(({ nodePort: _nodePort, ...port }) => port);
    const spec = { selector: { ...fieldsAt(service, "spec", "selector"), [VERSION]: version }, ports };
    const metadata = { name: suffixed(name, version, 63), namespace, annotations };
    const object = { apiVersion: "v1", kind: "Service", metadata, spec };
    return ports.length > 0 ? [toDesired({ object, source: plain.source, built: plain.built }, TYPES.Service)] : [];
  });
}

export function versionDeployments(
  all: readonly Desired[],
  salt: string,
  live: Live = new Map(),
): { desired: Desired[]; problems: Problem[] } {
  const byKey = new Map(all.map((desired) => [desired.key, desired]));
  const versions = new Map(
    all.filter(wantsVersioning).map((plain) => [plain.key, versionOf(plain, byKey, salt, live)]),
  );
  const selectedBy = indexByPodLabels(all.map(({ object }) => object).filter(isWorkload));
  const problems: Problem[] = [];

  const pointed = all.map((desired): Desired => {
    const { object } = desired;
    const own = versions.get(desired.key);
    if (own) return own.versioned;
    const targetPath = targetPathOf(object);
    const target = targetPath && versions.get(scaleTargetOf(object));
    if (target)
      return reshaped(desired, withValue(object, [...targetPath, "name"], target.versioned.object.metadata.name));
    if (!isKind(object, "Service", "PodDisruptionBudget.policy")) return desired;

    const selected = selectedBy(object);
    const [version] = selected.flatMap((workload) => versions.get(keyOf(workload))?.version ?? []);
    if (version === undefined) return desired;
    const isService = isKind(object, "Service");
    if (selected.length === 1)
      return reshaped(
        desired,
        withValue(object, ["spec", "selector", ...(isService ? [] : ["matchLabels"]), VERSION], version),
      );
    if (isService) {
      const message = `it selects ${selected.map(nameOf).join(" and ")}, but a Service can be switched only between the versions of one Deployment`;
      problems.push({
        code: "early-traffic",
        ...locationOf(desired),
        message,
        hint: "Give each its own Service, or do without tiderun.dev/strategy.",
      });
    }
    return desired;
  });

  const added = [...versions.values()].flatMap((one) => {
    const { object } = one.plain;
    const isItsService = (other: KubeObject): boolean =>
      isKind(other, "Service") &&
      other.metadata.namespace === object.metadata.namespace &&
      matches(selectorOf(other), podLabelsOf(object)) &&
      textAt(other, "spec", "type") !== "ExternalName";
    const services = all.map((desired) => desired.object).filter(isItsService);
    return [...one.copies, ...previewOf(one, services), ...ownServicesOf(one, services)];
  });
  for (const taken of added.flatMap(({ key }) => byKey.get(key) ?? [])) {
    problems.push({
      code: "duplicate-object",
      ...locationOf(taken),
      message: "tiderun.dev/strategy generates an object of this name",
      hint: "Rename or remove this one.",
    });
  }
  return { desired: uniqueBy([...pointed, ...added], ({ key }) => key), problems };
}
