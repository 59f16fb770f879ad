// Finds the immutable fields that a manifest changes, where the server names only `spec`.

import { groupKindOf, type KubeObject } from "../model/object.ts";
import { parseQuantity } from "../model/quantity.ts";
import { at, fieldsAt, isFields } from "../util/data.ts";
import { manifestOf } from "./live-to-manifest.ts";

/** For each kind whose `spec` the server refuses as a whole, the paths in it that may change. */
const MUTABLE: Readonly<Record<string, RegExp>> = {
  "StatefulSet.apps":
    /^spec\.(replicas|ordinals|template|updateStrategy|persistentVolumeClaimRetentionPolicy|minReadySeconds|revisionHistoryLimit)\b/,
  PersistentVolumeClaim: /^spec\.(resources\.requests|volumeAttributesClassName)\b/,
  Pod: /^spec\.((initContainers|containers)\[\d+\]\.image|activeDeadlineSeconds|tolerations)\b/,
};

/** What the server adds to a claim template. The list of them is owned as a whole, so its defaults look declared. */
const FILLED_IN = /^spec\.volumeClaimTemplates\[\d+\]\.(apiVersion|kind|status|metadata\.creationTimestamp)$/;
const DEFAULTS: Readonly<Record<string, unknown>> = { volumeMode: "Filesystem", podManagementPolicy: "OrderedReady" };

function isSameValue(path: string, wanted: unknown, live: unknown): boolean {
  if (/\.(requests|limits)\./.test(path)) return parseQuantity(String(wanted)) === parseQuantity(String(live));
  // The server stores no empty text, zero or false in a field that may be left out.
  return wanted === live || (!wanted && live === undefined);
}

/** `declared` is the part of `live` that a client has set, so that a default is not taken for a dropped field. */
function changedUnder(path: string, wanted: unknown, live: unknown, declared: unknown): string[] {
  if (FILLED_IN.test(path)) return [];
  if (wanted === undefined || wanted === null)
    return declared === undefined || declared === at(DEFAULTS, path.split(".").at(-1) ?? "") ? [] : [path];
  if (Array.isArray(wanted)) {
    const [lives = [], declareds = []] = [live, declared].map((list): unknown[] => (Array.isArray(list) ? list : []));
    if (wanted.length > lives.length || wanted.length < declareds.length) return [path];
    return wanted.flatMap((item, index) => changedUnder(`${path}[${index}]`, item, lives[index], declareds[index]));
  }
  if (!isFields(wanted)) return isSameValue(path, wanted, live) ? [] : [path];
  return Object.keys({ ...wanted, ...fieldsAt(declared) }).flatMap((key) =>
    changedUnder(`${path}.${key}`, at(wanted, key), at(live, key), at(declared, key)),
  );
}

/** The server's list of fields, with `spec` replaced by what differs in it. */
export function changedFieldsAmong(fields: readonly string[], wanted: KubeObject, live: KubeObject): string[] {
  const mutable = MUTABLE[groupKindOf(live)];
  if (!mutable || !fields.includes("spec")) return [...fields];
  const changed = changedUnder("spec", wanted.spec, live.spec, manifestOf(live).spec).filter(
    (path) => !mutable.test(path),
  );
  return [...new Set(fields.flatMap((field) => (field === "spec" && changed.length > 0 ? changed : field)))];
}
