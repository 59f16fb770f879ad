// An apply removes only the fields that it owns. So before one, we take over the fields that the manifest should decide.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { isKind, isTask } from "../model/kinds.ts";
import { EDIT_MANAGER, HANDOVER_MANAGER, LAST_APPLIED, MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { RESTARTED_AT, templatePathOf } from "../model/pod-template.ts";
import { at, fieldsAt, isFields, textAt, withValue } from "../util/data.ts";
import {
  absentFrom,
  alsoIn,
  childIn,
  type FieldSet,
  intersection,
  isEmpty,
  isItem,
  itemKeysOf,
  leavesOf,
  pathOf,
  setCovering,
  setOf,
  subtract,
  under,
  union,
  valueAt,
} from "./field-set.ts";
import { isByHand, isDeployTool, isOurApply, isPredecessor } from "./managers.ts";

const REPLICAS = pathOf("spec", "replicas");
export const RESTART = pathOf("spec", "template", "metadata", "annotations", RESTARTED_AT);
/** Fields that a deploy leaves with whoever set them by hand, since that person means them to last. */
const DELIBERATE = [REPLICAS, pathOf("spec", "paused"), pathOf("spec", "suspend")];

/** What a deploy tool's own controller may have written under the same name, and that no manifest gave it. */
const UNDECLARED = [
  pathOf("status"),
  pathOf("operation"),
  pathOf("metadata", "finalizers"),
  pathOf("metadata", "ownerReferences"),
];

function without(set: FieldSet, paths: readonly string[][]): FieldSet {
  return subtract(set, union(...paths.map((path) => under(set, path))));
}

/** The keys that were applied as a Secret's `stringData` are stored in `data`, where nobody owns them. */
function asStored(set: FieldSet, live: KubeObject): FieldSet {
  const keys = isKind(live, "Secret") ? childIn(set, "f:stringData") : undefined;
  return keys ? union(withValue(set, ["f:stringData"], undefined), { "f:data": keys }) : set;
}

/** The fields that a deploy tool's manifest had. */
export function declaredBy(entry: ManagedFieldsEntry, live: KubeObject): FieldSet {
  return asStored(without(setOf(entry), UNDECLARED), live);
}

/**
 * Whether the entry is that of another tool which has deployed this object server-side. One that shares no field with us
 * has only added something, as Terraform and Pulumi can.
 */
export function isDeployingApplier(entry: ManagedFieldsEntry, live: KubeObject, body: KubeObject): boolean {
  if (entry.operation !== "Apply" || entry.subresource || !isDeployTool(entry.manager ?? "")) return false;
  const ours = setOf(live.metadata.managedFields?.find(isOurApply) ?? {});
  return leavesOf(declaredBy(entry, live)).some((path) => {
    const [item = "", field = ""] = ["", ...path].slice(-2);
    const isItemKey = item.startsWith("k:") && item.includes(`"${field.slice(2)}":`);
    return !isItemKey && (valueAt(body, path) ?? at(ours, ...path)) !== undefined;
  });
}

/** Whether applying `body` in place would leave the workload's count as someone else has set it. */
export function isScaledByOthers(live: KubeObject, body: KubeObject): boolean {
  const ours = live.metadata.managedFields?.find(isOurApply);
  const isOurs = ours !== undefined && at(setOf(ours), ...REPLICAS) !== undefined;
  return !isOurs && at(body, "spec", "replicas") === undefined && (at(live, "spec", "replicas") ?? 1) !== 1;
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

export type TakeoverOptions = {
  /** Also take the fields of deploy tools that apply server-side. */
  fromAppliers?: boolean;
  /** Record every manager's fields under the manifest's API version. */
  movesVersion?: boolean;
  /**
   * Stands in for a kubectl command. With `apply`, what others have set stays, unless the last applied manifest had it
   * and this one drops it. With `replace` it all goes.
   */
  like?: "apply" | "replace";
};

type Applying = TakeoverOptions & { live: KubeObject; body: KubeObject; dropped: FieldSet };

/** Whether the cluster fills in parts of the object that cannot be taken out again. */
function isFixed(live: KubeObject): boolean {
  return isTask(live) || isKind(live, "Pod", "PersistentVolumeClaim", "PersistentVolume");
}

function lastAppliedIn({ metadata }: KubeObject): unknown {
  try {
    return JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? "{}");
  } catch {
    return {};
  }
}

function claimableLikeKubectl(set: FieldSet, manager: string, { live, body, like }: Applying): FieldSet {
  if ([MANAGER, EDIT_MANAGER, "kubectl-client-side-apply", "kubectl-last-applied"].includes(manager)) return set;
  if (isFixed(live)) return {};
  const content = without(set, [...UNDECLARED, REPLICAS]);
  return like === "replace" ? content : absentFrom(alsoIn(content, lastAppliedIn(live)), body);
}

function claimableOf(entry: ManagedFieldsEntry, applying: Applying): FieldSet {
  const { live, body, dropped, fromAppliers, like } = applying;
  const { manager = "", operation } = entry;
  const isApply = operation === "Apply";
  // The restart stamp stays with its owner, or dropping it would restart the pods again.
  const set = without(setOf(entry), [RESTART]);
  if (like) return claimableLikeKubectl(set, manager, applying);
  if (isDeployTool(manager))
    return !isApply || (fromAppliers && isDeployingApplier(entry, live, body)) ? without(set, UNDECLARED) : {};
  if (manager === EDIT_MANAGER || isPredecessor(manager, isApply)) return set;
  if (isApply || isFixed(live)) return {};
  const spec = under(set, pathOf("spec"));
  if (!isByHand(manager)) return rekeyedItems(spec, body, live);
  // Labels, annotations and keys of data that were added by hand are kept, unless the manifest had them and drops them.
  // They may exist nowhere else.
  return union(without(spec, DELIBERATE), without(intersection(set, dropped), [REPLICAS]));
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

export type FieldTakeover = {
  managedFields: ManagedFieldsEntry[];
  /** Whose fields were taken, apart from those that we had too. */
  from: ManagedFieldsEntry[];
};

/** The `managedFields` to store before applying `body`. Undefined when they can stay as they are. */
export function takeoverFor(
  live: KubeObject,
  body: KubeObject,
  keepReplicas: boolean,
  options: TakeoverOptions = {},
): FieldTakeover | undefined {
  const { movesVersion } = options;
  const stored = live.metadata.managedFields ?? [];
  const entries = movesVersion ? stored.map((entry) => ({ ...entry, apiVersion: body.apiVersion })) : stored;
  const ours = entries.find(isOurApply);
  const applying = { ...options, live, body, dropped: ours && entries.length > 1 ? absentFrom(setOf(ours), body) : {} };
  const claims = entries.map((entry) => ({
    entry,
    claimed: entry === ours || entry.subresource ? {} : claimableOf(entry, applying),
  }));
  // Paths differ between versions, so only sets of one version can be joined.
  const apiVersion =
    ours?.apiVersion ?? claims.find(({ claimed }) => !isEmpty(claimed))?.entry.apiVersion ?? body.apiVersion;
  const taken = claims.filter(({ entry, claimed }) => entry.apiVersion === apiVersion && !isEmpty(claimed));
  const owned = [ours ? setOf(ours) : {}, ...taken.map(({ claimed }) => asStored(claimed, live))];
  const defaults = union(outdatedDefaults(body, live), outdatedAlias(body, live, union(...owned)));
  const all = union(...owned, defaults);
  const handedOver = keepReplicas ? under(all, REPLICAS) : {};
  if (taken.length === 0 && isEmpty(defaults) && isEmpty(handedOver) && !movesVersion) return undefined;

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
  const from = taken.filter(({ claimed }) => !isEmpty(subtract(claimed, applying.dropped))).map(({ entry }) => entry);
  return { managedFields, from };
}
