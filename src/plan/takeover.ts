// An apply removes only the fields that it owns. So before one, we take over the fields that the manifest should decide.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { isKind, isTask } from "../model/kinds.ts";
import { EDIT_MANAGER, HANDOVER_MANAGER, MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { RESTARTED_AT, templatePathOf } from "../model/pod-template.ts";
import { at, fieldsAt, isFields, textAt, withValue } from "../util/data.ts";
import {
  type FieldSet,
  isEmpty,
  isItem,
  itemKeysOf,
  pathOf,
  setCovering,
  setOf,
  subtract,
  under,
  union,
} from "./field-set.ts";

const REPLICAS = pathOf("spec", "replicas");
export const RESTART = pathOf("spec", "template", "metadata", "annotations", RESTARTED_AT);
/** Fields that a deploy leaves with whoever set them by hand, since that person means them to last. */
const DELIBERATE = [REPLICAS, pathOf("spec", "paused"), pathOf("spec", "suspend")];

/** Whether the manager is a tool that deploys whole manifests, as we do. A deploy takes over all of its fields. */
export function isPredecessor(manager: string, isApply: boolean): boolean {
  return manager === "kubectl"
    ? isApply
    : /^(kubectl-client-side-apply|kubectl-last-applied|helm|krane|tiderun)$/.test(manager);
}

/** Tools with which people edit live objects. */
export function isByHand(manager: string): boolean {
  return /^(kubectl(-.*)?|oc|k9s|before-first-apply)$/.test(manager);
}

export function isOurApply({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === MANAGER && operation === "Apply" && !subresource;
}

/** Another's items in lists from which one of the manifest's has vanished: an edit to a key, such as a port number. */
function rekeyedItems(set: FieldSet, wanted: unknown, live: unknown): FieldSet {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    const keys = itemKeysOf(set);
    const fields = Object.keys(fieldsAt({ key: JSON.parse(keys[0]?.slice(2) ?? "{}") as unknown }, "key")).filter(
      (field) => field !== "protocol",
    );
    const hasVanished = wanted.some(
      (item) => !live.some((other) => fields.every((field) => at(item, field) === at(other, field))),
    );
    return Object.fromEntries(
      keys.flatMap((key) => {
        const item: unknown = wanted.find((candidate) => isItem(key, candidate));
        if (item === undefined) return hasVanished ? [[key, set[key]]] : [];
        const inner = rekeyedItems(
          fieldsAt(set, key),
          item,
          live.find((candidate) => isItem(key, candidate)),
        );
        return isEmpty(inner) ? [] : [[key, inner]];
      }),
    );
  }
  if (!isFields(wanted)) return {};
  return Object.fromEntries(
    Object.keys(set).flatMap((key) => {
      const inner = rekeyedItems(fieldsAt(set, key), wanted[key.slice(2)], at(live, key.slice(2)));
      return isEmpty(inner) ? [] : [[key, inner]];
    }),
  );
}

function claimableOf(entry: ManagedFieldsEntry, body: KubeObject, live: KubeObject): FieldSet {
  const { manager = "", operation } = entry;
  // The restart stamp stays with its owner, or dropping it would restart the pods again.
  const set = subtract(setOf(entry), under(setOf(entry), RESTART));
  if (manager === EDIT_MANAGER || isPredecessor(manager, operation === "Apply")) return set;
  if (operation === "Apply" || isTask(live) || isKind(live, "Pod", "PersistentVolumeClaim", "PersistentVolume"))
    return {};
  const spec = under(set, pathOf("spec"));
  // Labels, annotations and keys of data that were added by hand are kept: they may exist nowhere else.
  if (isByHand(manager)) return subtract(spec, union(...DELIBERATE.map((path) => under(spec, path))));
  return rekeyedItems(spec, body, live);
}

/** A default that nobody owns, and that the manifest's strategy forbids. */
function outdatedDefaults(body: KubeObject, live: KubeObject): FieldSet {
  const field = isKind(body, "Deployment.apps") ? "strategy" : "updateStrategy";
  const leftover = at(live, "spec", field, "rollingUpdate");
  const forbids =
    isKind(body, "Deployment.apps", "StatefulSet.apps") &&
    /^(Recreate|OnDelete)$/.test(textAt(body, "spec", field, "type") ?? "");
  return forbids && leftover ? { "f:spec": { [`f:${field}`]: { "f:rollingUpdate": setCovering(leftover) } } } : {};
}

/** `serviceAccount`, when the manifest drops `serviceAccountName`. Nobody owns that old alias, and the server restores the name from it. */
function outdatedAlias(body: KubeObject, live: KubeObject, owned: FieldSet): FieldSet {
  const template = isTask(live) ? undefined : templatePathOf(live);
  if (!template?.length) return {};
  const paths = ["serviceAccountName", "serviceAccount"].map((field) => [...template, "spec", field]);
  const isDropped = paths.every((path) => !at(body, ...path)) && paths.some((path) => at(owned, ...pathOf(...path)));
  return isDropped ? union(...paths.map((path) => withValue({}, pathOf(...path), {}))) : {};
}

export type Takeover = {
  managedFields: ManagedFieldsEntry[];
  /** Whose fields were taken. */
  from: ManagedFieldsEntry[];
};

/** The `managedFields` to store before applying `body`. Undefined when they can stay as they are. */
export function takeoverFor(live: KubeObject, body: KubeObject, keepReplicas: boolean): Takeover | undefined {
  const entries = live.metadata.managedFields ?? [];
  const ours = entries.find(isOurApply);
  const claims = entries.map((entry) => ({
    entry,
    claimed: entry === ours || entry.subresource ? {} : claimableOf(entry, body, live),
  }));
  // Paths differ between versions, so only sets of one version can be joined.
  const apiVersion =
    ours?.apiVersion ?? claims.find(({ claimed }) => !isEmpty(claimed))?.entry.apiVersion ?? body.apiVersion;
  const taken = claims.filter(({ entry, claimed }) => entry.apiVersion === apiVersion && !isEmpty(claimed));
  const owned = [ours ? setOf(ours) : {}, ...taken.map(({ claimed }) => claimed)];
  const defaults = union(outdatedDefaults(body, live), outdatedAlias(body, live, union(...owned)));
  const all = union(...owned, defaults);
  const handedOver = keepReplicas ? under(all, REPLICAS) : {};
  if (taken.length === 0 && isEmpty(defaults) && isEmpty(handedOver)) return undefined;

  const others = entries
    .filter((entry) => entry !== ours && !(entry.manager === HANDOVER_MANAGER && !isEmpty(handedOver)))
    .map((entry) => ({
      ...entry,
      fieldsV1: subtract(setOf(entry), taken.find((claim) => claim.entry === entry)?.claimed ?? {}),
    }));
  const common = { apiVersion, fieldsType: "FieldsV1" };
  const managedFields = [
    { ...ours, ...common, manager: MANAGER, operation: "Apply", fieldsV1: subtract(all, handedOver) },
    { ...common, manager: HANDOVER_MANAGER, operation: "Update", fieldsV1: handedOver },
    ...others,
  ].filter(({ fieldsV1 }) => !isEmpty(fieldsV1));
  return { managedFields, from: taken.map(({ entry }) => entry) };
}
