// Finds the versions that an add-on's workloads take over from, and which of those must stop first.

import { claimsUsedBy } from "../../engine/predecessors.ts";
import type { Reviser } from "../../engine/profile.ts";
import { listIn } from "../../engine/read.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import { applySetIdOf, PART_OF } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject, nameOf } from "../../model/object.ts";
import { locationOf } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { reasonToKeep } from "../../plan/removals.ts";
import { type ApplyPolicy, type Change, keysOf, type LiveState, type Removal } from "../../plan/types.ts";
import { areVersions, isAddonWorkload, withPredecessors } from "../../strategies/addon-versions.ts";

const VERSIONED_TYPES = [TYPES.Deployment, TYPES.DaemonSet, TYPES.ReplicationController];

/** Other versions of the folder's workloads that we did not deploy. A provider's own add-ons look just like them. */
async function unrecordedVersions(
  session: Session,
  changes: readonly Change[],
  { inventory, release }: LiveState,
): Promise<{ removal: Removal; successor: Change }[]> {
  const workloads = changes.filter(({ object, unmanaged }) => isAddonWorkload(object) && !unmanaged);
  const namespaces = workloads.map(({ object }) => object.metadata.namespace);
  const wanted = new Set(keysOf(changes));
  const isRecorded = (live: KubeObject): boolean =>
    inventory.has(keyOf(live)) && live.metadata.labels?.[PART_OF] === (release && applySetIdOf(release));
  const lists = await Promise.all(
    VERSIONED_TYPES.map(async (type) =>
      ((await listIn(session, [type], namespaces)) ?? []).flatMap((live) => {
        const key = keyOf(live);
        const isStranger = !wanted.has(key) && !isRecorded(live) && !live.metadata.deletionTimestamp;
        const successor = isStranger && workloads.find(({ object }) => areVersions(object, live));
        return successor ? [{ removal: { key, id: idOf(live), type, live }, successor }] : [];
      }),
    ),
  );
  return lists.flat();
}

/** With `--adopt` such versions are replaced. Without it they draw a warning. */
export function adoptVersions(policy: ApplyPolicy): Reviser {
  return async (session, { changes, removals }, state) => {
    const strangers = await unrecordedVersions(session, changes, state);
    if (policy.adopt) {
      const adopted = strangers.map(({ removal }) => ({
        ...removal,
        keep: reasonToKeep(removal.live, policy, new Map()),
      }));
      return { changes, removals: [...removals, ...adopted] };
    }
    for (const { removal, successor } of strangers) {
      const message = `${nameOf(removal.id)} is another version of it, which tiderun did not deploy, and so leaves running`;
      const hint = "To take it over and replace it, add --adopt.";
      warnOf(session, [{ code: "unrecorded-addon", ...locationOf(successor), message, hint }]);
    }
    return { changes, removals };
  };
}

/** Has an old version stopped first where it holds a host port or a claim that the new one needs. */
export const stopBlockingVersions: Reviser = async (session, { changes, removals }) => {
  const claims = await claimsUsedBy(session, removals);
  return { changes: changes.map((change) => withPredecessors(change, removals, claims)), removals };
};
