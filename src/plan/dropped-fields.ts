// Finds the fields that a manifest has dropped, and that would still be there after the apply.
import { isDeepStrictEqual } from "node:util";
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { isKind, isTask } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { at, isFields, itemsAt, withValue } from "../util/data.ts";
import { toJson } from "../util/json.ts";
import { absentFrom, leavesOf, pathText, setOf, valueAt } from "./field-set.ts";
import { contentOf } from "./live-to-manifest.ts";
import { isOurApply } from "./managers.ts";
import { declaredBy, isDeployingApplier } from "./takeover.ts";

/** `path` is made of the keys of a field set. `sharedWith` is another manager that owns the field too. */
export type Lingering = { path: string[]; value: unknown; sharedWith?: string };

const ALLOCATED = /^spec\.(clusterIPs?|healthCheckNodePort|ports\[.*\]\.nodePort)$/;

/** Whether it makes a Service headless. That is no default and no allocation, and the server never lets go of it. */
export function isHeadless({ path, value }: Lingering): boolean {
  return ALLOCATED.test(pathText(path)) && [value].flat().includes("None");
}

/** The count is left out, since a manifest drops it to leave it to someone else. */
function isCount(path: readonly string[]): boolean {
  return pathText(path) === "spec.replicas";
}

/**
 * The fields that we own, that `body` no longer has, and that the dry run's `result` still has with their old value.
 * `owners` are the managed fields after any takeover. Some of these may be defaults: see `withoutDefaults`.
 */
export function lingeringIn(
  result: KubeObject,
  live: KubeObject,
  body: KubeObject,
  owners: readonly ManagedFieldsEntry[],
): Lingering[] {
  const ours = owners.find(isOurApply);
  // The server rejects outright a change to what these were given when they were created.
  if (!ours || isTask(live) || isKind(live, "Pod", "PersistentVolumeClaim", "PersistentVolume")) return [];
  const after = contentOf(result);
  return leavesOf(absentFrom(setOf(ours), body)).flatMap((path): Lingering[] => {
    const value = valueAt(after, path);
    if (value === undefined || isFields(value) || isCount(path) || !isDeepStrictEqual(value, valueAt(live, path)))
      return [];
    const sharedWith = owners.find((entry) => entry !== ours && at(setOf(entry), ...path))?.manager;
    const isAllocated = isKind(live, "Service") && ALLOCATED.test(pathText(path)) && !isHeadless({ path, value });
    return isAllocated ? [] : [{ path, value, sharedWith }];
  });
}

/** The manifest as a new object that can exist beside the live one. Its dry run shows what the server's defaults are. */
export function twinOf(body: KubeObject): KubeObject {
  const twin = withValue(body, ["metadata", "name"], `${body.metadata.name.slice(0, 40).replace(/\W+$/, "")}-dry-run`);
  if (!isKind(body, "Service")) return twin;
  const ports = itemsAt(body, "spec", "ports").map((port) => withValue(port, ["nodePort"], undefined));
  const addresses = at(body, "spec", "clusterIP") === "None" ? [] : ["clusterIP", "clusterIPs", "healthCheckNodePort"];
  return addresses.reduce(
    (service, field) => withValue(service, ["spec", field], undefined),
    withValue(twin, ["spec", "ports"], ports),
  );
}

/** Leaves out the fields that a new object gets too. A default may be made from the object's name. */
export function withoutDefaults(fields: readonly Lingering[], twin: KubeObject, name: string): Lingering[] {
  return fields.filter(
    ({ path, value }) => toJson(valueAt(twin, path) ?? null).replaceAll(twin.metadata.name, name) !== toJson(value),
  );
}

/**
 * The fields that another deploy tool has applied server-side and that `body` does not have. Its labels and annotations
 * count only if we had them too, since most are its own bookkeeping.
 */
export function leftByAppliers(live: KubeObject, body: KubeObject): Lingering[] {
  const entries = live.metadata.managedFields ?? [];
  const ours = setOf(entries.find(isOurApply) ?? {});
  return entries
    .filter((entry) => isDeployingApplier(entry, live, body))
    .flatMap((entry) =>
      leavesOf(absentFrom(declaredBy(entry, live), body)).flatMap((path): Lingering[] => {
        const value = valueAt(contentOf(live), path);
        const isBlank = value === undefined || value === null || isDeepStrictEqual(value, {});
        const isBookkeeping = path[0] === "f:metadata" && !at(ours, ...path);
        return isBlank || isBookkeeping || isCount(path) ? [] : [{ path, value, sharedWith: entry.manager }];
      }),
    );
}

const MOST_NAMED = 5;

/** The fields' names, without their values, which may be a Secret's. */
export function fieldNamesOf(fields: readonly Lingering[]): string {
  const names = fields.slice(0, MOST_NAMED).map(({ path }) => pathText(path));
  return names.join(", ") + (fields.length > MOST_NAMED ? ` and ${fields.length - MOST_NAMED} more` : "");
}
