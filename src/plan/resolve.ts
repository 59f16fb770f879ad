// Gives manifests their type and namespace in this cluster.
import { checkAnnotations, settingsOf } from "../model/annotations.ts";
import { CRD, isKind } from "../model/kinds.ts";
import { idOf, keyOf, type KubeObject } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import type { RecordedManifest } from "../model/record.ts";
import { apiVersionOf, type Discovery, type ResourceType, typeOf, versionsOf } from "../model/resource-type.ts";
import { at, extended, fieldsAt, itemsAt, textAt, withValue } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { repeatedPortFaults, withRepeatsJoined } from "./repeated-items.ts";
import type { Desired, InputManifest } from "./types.ts";

export function typesDefinedBy(crd: KubeObject): ResourceType[] {
  if (!isKind(crd, CRD)) return [];
  return itemsAt(crd, "spec", "versions")
    .filter(({ served }) => served === true)
    .map((version) => ({
      group: textAt(crd, "spec", "group") ?? "",
      version: String(version.name),
      kind: textAt(crd, "spec", "names", "kind") ?? "",
      plural: textAt(crd, "spec", "names", "plural") ?? "",
      namespaced: textAt(crd, "spec", "scope") !== "Cluster",
      subresources: at(version, "subresources", "status") ? ["status"] : [],
    }));
}

/** Nobody owns the keys that `stringData` puts into `data`, so a dropped key would stay and an edit go unseen. */
export function withoutStringData(object: KubeObject): KubeObject {
  if (!isKind(object, "Secret") || object.stringData === undefined) return object;
  const encoded = Object.entries(fieldsAt(object, "stringData")).map(([key, value]) => [
    key,
    Buffer.from(String(value)).toString("base64"),
  ]);
  return {
    ...withValue(object, ["stringData"], undefined),
    data: { ...fieldsAt(object, "data"), ...Object.fromEntries(encoded) },
  };
}

/** A controller fills in an aggregated role's rules, and the empty list that such manifests carry would contest them. */
function withoutAggregatedRules(object: KubeObject): KubeObject {
  return isKind(object, "ClusterRole.rbac.authorization.k8s.io") && object.aggregationRule
    ? withValue(object, ["rules"], undefined)
    : object;
}

function unknownKind(object: KubeObject, discovery: Discovery): Pick<Problem, "message" | "hint"> {
  const { group, kind } = idOf(object);
  const sameGroup = versionsOf(discovery, { group, kind });
  const served =
    sameGroup.length > 0 ? sameGroup : discovery.types.filter((type) => type.kind.toLowerCase() === kind.toLowerCase());
  const message = `the cluster does not serve ${kind} in ${object.apiVersion}`;
  if (served.length > 0) {
    const forms = served.map((type) => `${type.kind} in ${apiVersionOf(type)}`).join(", ");
    const hint = served.some((type) => type.kind === kind)
      ? "Change apiVersion, and any fields that differ between the versions."
      : "A kind's letter case matters.";
    return { message: `${message}; it serves ${forms}`, hint };
  }
  if (discovery.brokenGroups.includes(group))
    return { message, hint: `The server behind the API group ${group} does not answer. Check its APIService.` };
  return {
    message,
    hint: "Check the spelling of kind and apiVersion. A custom resource needs its CRD, in the cluster or in the manifests.",
  };
}

export function toDesired(manifest: InputManifest, type: ResourceType): Desired {
  const { object } = manifest;
  return extended(manifest, { type, key: keyOf(object), settings: settingsOf(object), digest: digestOf(object) });
}

export type Resolved = { desired: Desired[]; problems: Problem[]; warnings: Problem[] };

/** `nameSuffix` completes a `generateName`. Choosing it here lets the name be recorded before the object exists. */
export function resolveManifests(
  manifests: readonly InputManifest[],
  cluster: Discovery,
  namespace: string,
  nameSuffix: () => string,
): Resolved {
  const discovery = {
    ...cluster,
    types: [...manifests.flatMap(({ object }) => typesDefinedBy(object)), ...cluster.types],
  };
  const prepared: Resolved = { desired: [], problems: [], warnings: [] };
  const seen = new Map<string, Desired>();
  for (const manifest of manifests) {
    const { problems, warnings } = checkAnnotations(manifest);
    prepared.problems.push(...problems);
    prepared.warnings.push(...warnings);
    const type = typeOf(discovery, manifest.object);
    if (!type) {
      prepared.problems.push({
        code: "unknown-kind",
        ...locationOf(manifest),
        ...unknownKind(manifest.object, discovery),
      });
      continue;
    }
    const { metadata } = manifest.object;
    const name = metadata.name || `${metadata.generateName?.slice(0, 58)}${nameSuffix()}`;
    const applicable = withRepeatsJoined(withoutAggregatedRules(withoutStringData(manifest.object)));
    for (const fault of repeatedPortFaults(applicable))
      prepared.problems.push({ code: "invalid-manifest", ...locationOf(manifest), ...fault });
    const named = { ...applicable, metadata: { ...metadata, name } };
    const object = withValue(
      named,
      ["metadata", "namespace"],
      type.namespaced ? metadata.namespace || namespace : undefined,
    );
    const desired = toDesired({ ...manifest, object }, type);
    const twin = seen.get(desired.key);
    if (twin) {
      const message = `it is also described at ${twin.source ?? "another place"}`;
      prepared.problems.push({
        code: "duplicate-object",
        ...locationOf(desired),
        message,
        hint: "Remove or rename one of the two.",
      });
    } else seen.set(desired.key, desired);
  }
  return { ...prepared, desired: [...seen.values()] };
}

export function asRecorded({
  object,
  source,
  file,
  built,
  chart,
  defaultedSelector,
  config,
  stage,
  weight,
  dormant,
  transient,
  addon,
}: Desired): RecordedManifest {
  return { object, source, file, built, chart, defaultedSelector, config, stage, weight, dormant, transient, addon };
}
