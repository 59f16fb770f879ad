// An apply removes only the fields that it owns. So before one, we take over the fields that the manifest should decide.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { isKind, isTask } from "../model/kinds.ts";
import { EDIT_MANAGER, HANDOVER_MANAGER, MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { RESTARTED_AT } from "../model/pod-template.ts";
import { at, fieldsAt, isFields, textAt } from "../util/data.ts";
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
const RESTART = pathOf("spec", "template", "metadata", "annotations", RESTARTED_AT);
/** A person who sets one of these means it to last. */
const DELIBERATE = [REPLICAS, pathOf("spec", "paused"), pathOf("spec", "suspend")];

/** Tools that deploy whole manifests, as we do. Their place is ours to take. */
export function isPredecessor(manager: string, isApply: boolean): boolean {
  return manager === "kubectl"
    ? isApply
    : /^(kubectl-client-side-apply|kubectl-last-applied|helm|krane|tiderun)$/.test(manager);
}

function isByHand(manager: string): boolean {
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
  // Without it the pods would restart again.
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
  const defaults = outdatedDefaults(body, live);
  const owned = union(ours ? setOf(ours) : {}, defaults, ...taken.map(({ claimed }) => claimed));
  const handedOver = keepReplicas ? under(owned, REPLICAS) : {};
  if (taken.length === 0 && isEmpty(defaults) && isEmpty(handedOver)) return undefined;

  const others = entries
    .filter((entry) => entry !== ours && !(entry.manager === HANDOVER_MANAGER && !isEmpty(handedOver)))
    .map((entry) => ({
      ...entry,
      fieldsV1: subtract(setOf(entry), taken.find((claim) => claim.entry === entry)?.claimed ?? {}),
    }));
  const common = { apiVersion, fieldsType: "FieldsV1" };
  const managedFields = [
    { ...ours, ...common, manager: MANAGER, operation: "Apply", fieldsV1: subtract(owned, handedOver) },
    { ...common, manager: HANDOVER_MANAGER, operation: "Update", fieldsV1: handedOver },
    ...others,
  ].filter(({ fieldsV1 }) => !isEmpty(fieldsV1));
  return { managedFields, from: taken.map(({ entry }) => entry) };
}
