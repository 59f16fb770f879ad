// What may be deleted, what is spared, and in which order.
import { settingsOf } from "../model/annotations.ts";
import { isMadeToLast } from "../model/helm-hooks.ts";
import { isKind, isWorkload, type Pod } from "../model/kinds.ts";
import { applySetIdOf, PART_OF, releaseMarkOf } from "../model/marks.ts";
import { controllerUidOf, groupKindOf, idOf, keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { podLabelsOf, referencesOf } from "../model/pod-template.ts";
import type { Entry } from "../model/record.ts";
import { type Discovery, versionsOf } from "../model/resource-type.ts";
import { itemsAt } from "../util/data.ts";
import { type ClaimOwners, dataIn } from "./data-owners.ts";
import { isSuccessor } from "./renames.ts";
import { typesDefinedBy } from "./resolve.ts";
import type { ApplyPolicy, Desired, LiveState, Removal } from "./types.ts";

export const RECREATED = "someone has re-created it";
const NEEDS_PRUNE_DATA = ", which only --prune-data deletes";

/** Whether `--prune-data` is all that the removal lacks. */
export function isKeptAsData({ keep }: Removal): boolean {
  return keep?.endsWith(NEEDS_PRUNE_DATA) ?? false;
}

/** Why the object is never deleted, whatever the flags are. */
export function keepMarkOn(live: KubeObject): string | undefined {
  if (settingsOf(live).prune === "never") return "it is marked tiderun.dev/prune: never";
  if (live.metadata.annotations?.["helm.sh/resource-policy"] === "keep")
    return "it is marked helm.sh/resource-policy: keep";
  if (live.metadata.labels?.["addonmanager.kubernetes.io/mode"] === "EnsureExists") return "its mode is EnsureExists";
  return nameOf(live) === "Secret/ejson-keys" ? "it holds the keys to secrets.ejson" : undefined;
}

export function reasonToKeep(live: KubeObject, policy: ApplyPolicy, claimOwners: ClaimOwners): string | undefined {
  const data = policy.pruneData ? undefined : dataIn(live, claimOwners);
  return (
    keepMarkOn(live) ??
    (data && data + NEEDS_PRUNE_DATA) ??
    (policy.prune === false ? "--no-prune was given" : undefined)
  );
}

/** Why what an install hook made stays, though it is no longer wanted. */
export function reasonToKeepHookMade(live: KubeObject, { pruneData }: ApplyPolicy): string | undefined {
  return !pruneData && isMadeToLast({ object: live })
    ? `it is what an install hook made${NEEDS_PRUNE_DATA}`
    : undefined;
}

/** Why the object that has a recorded name is not the release's. Without a release, the UID alone decides. */
function reasonToDisown(live: KubeObject, entry: Entry, setId: string | undefined): string | undefined {
  const { metadata } = live;
  const owner = metadata.labels?.[PART_OF];
  if (setId && owner && owner !== setId) {
    const name = releaseMarkOf(live);
    return `it now belongs to ${name ? `the release ${name}` : "another tool's ApplySet"}`;
  }
  if (entry.uid !== metadata.uid && (entry.uid !== undefined || !setId)) return RECREATED;
  return setId && !owner ? "it does not have the release's label" : undefined;
}

/** A reason of the command's own not to delete a recorded object. */
export type KeepRule = (live: KubeObject, entry: Entry) => string | undefined;

/**
 * The recorded objects that are no longer wanted. Only one that still has our label and its recorded UID is ours to
 * delete. The rest are `forgotten`, unless their API group is down and nothing is known of them. Those of them that
 * exist are listed too, as kept.
 */
export function findRemovals(
  desired: readonly Desired[],
  { release, live, inventory }: LiveState,
  { discovery, claimOwners, keep }: { discovery: Discovery; claimOwners: ClaimOwners; keep?: KeepRule },
  policy: ApplyPolicy,
): { removals: Removal[]; forgotten: string[] } {
  const wanted = new Set(desired.map(({ key }) => key));
  const setId = release && applySetIdOf(release);
  const unwanted = [...inventory].filter(
    ([key, { group }]) => !wanted.has(key) && (live.has(key) || !discovery.brokenGroups.includes(group)),
  );
  const removals = unwanted.flatMap(([key, entry]): Removal[] => {
    const object = live.get(key);
    const [type] = versionsOf(discovery, entry);
    if (!object || !type) return [];
    const removal = { key, id: idOf(object), type, live: object };
    const disowned = reasonToDisown(object, entry, setId);
    if (disowned) return [{ ...removal, keep: disowned, isForeign: true }];
    const hookMade = desired.length > 0 ? reasonToKeepHookMade(object, policy) : undefined;
    return [{ ...removal, keep: keep?.(object, entry) ?? reasonToKeep(object, policy, claimOwners) ?? hookMade }];
  });

  // Deleting a Namespace or a CRD deletes what is in it, so one stays while anything of the release stays in it.
  const staying = [
    ...desired.map(({ object }) => object),
    ...removals.filter((removal) => removal.keep && !removal.isForeign).map((removal) => removal.live),
  ];
  const shelters = (object: KubeObject): boolean =>
    isKind(object, "Namespace")
      ? (desired.length > 0 && object.metadata.name === release?.namespace) ||
        staying.some(({ metadata }) => metadata.namespace === object.metadata.name)
      : typesDefinedBy(object).some((type) => staying.some((other) => groupKindOf(other) === groupKindOf(type)));
  const found = new Set(removals.filter(({ isForeign }) => !isForeign).map(({ key }) => key));
  return {
    removals: removals.map((removal) =>
      !removal.keep && shelters(removal.live) ? { ...removal, keep: "the release still has objects in it" } : removal,
    ),
    forgotten: unwanted.map(([key]) => key).filter((key) => !found.has(key)),
  };
}

export function mayBeInUse({ live }: Removal): boolean {
  return isKind(
    live,
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "ServiceAccount",
    "PriorityClass.scheduling.k8s.io",
  );
}

function sharesPodLabel(a: KubeObject, b: KubeObject): boolean {
  return Object.entries(podLabelsOf(a)).some(([key, value]) => podLabelsOf(b)[key] === value);
}

export type Usage = {
  /** The pods of the namespaces concerned, and the ReplicaSets and Jobs that stand between them and their workloads. */
  pods: readonly Pod[];
  owners: readonly KubeObject[];
  /** The release's workloads that passed before their rollout was complete. */
  incomplete: readonly KubeObject[];
  /** For a plan that has not run: the live workloads whose pods it will replace. */
  rolling?: readonly KubeObject[];
};

/** Leaves for a later deploy the predecessor of an incomplete workload, a CronJob at work, and whatever a pod that stays refers to. */
export function spare(removals: readonly Removal[], { pods, owners, incomplete, rolling = [] }: Usage): Removal[] {
  const withWorkloads = removals.map((removal) => {
    const [running] = isKind(removal.live, "CronJob.batch") ? itemsAt(removal.live, "status", "active") : [];
    if (running) return { ...removal, keep: removal.keep ?? `its Job ${String(running.name)} is still running` };
    const successor =
      isWorkload(removal.live) &&
      incomplete.find((other) => isSuccessor(other, removal.live) || sharesPodLabel(other, removal.live));
    return successor ? { ...removal, keep: `${nameOf(successor)} has not finished rolling out` } : removal;
  });

  const going = new Set(withWorkloads.filter(({ keep }) => !keep).map(({ live }) => live.metadata.uid));
  for (const { metadata } of rolling) going.add(metadata.uid);
  const isGoing = (object: KubeObject): boolean =>
    going.has(object.metadata.uid) || (controllerUidOf(object) !== undefined && going.has(controllerUidOf(object)));
  for (const owner of owners) if (isGoing(owner)) going.add(owner.metadata.uid);

  const users = new Map<string, Pod>();
  for (const pod of pods) {
    if (isGoing(pod) || pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed") continue;
    for (const { kind, name } of referencesOf(pod)) {
      // A terminating pod starts no container again, so it has read all the config that it will.
      if (pod.metadata.deletionTimestamp && kind !== "ServiceAccount" && kind !== "PersistentVolumeClaim") continue;
      const id =
        kind === "PriorityClass"
          ? { group: "scheduling.k8s.io", kind, name }
          : { group: "", kind, namespace: pod.metadata.namespace, name };
      users.set(keyOf(id), pod);
    }
  }
  return withWorkloads.map((removal) => {
    const user = users.get(removal.key);
    return user ? { ...removal, keep: `${nameOf(user)} still uses it` } : removal;
  });
}
