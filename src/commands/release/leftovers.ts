// What `delete` accounts for besides the release's own objects: its StatefulSets' claims, their passwords, and a namespace made for it.

import { spareInUse } from "../../engine/in-use.ts";
import type { Reviser } from "../../engine/profile.ts";
import { listEach } from "../../engine/read.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import { CRD, isKind } from "../../model/kinds.ts";
import { CREATED_FOR, PART_OF } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject, nameOf } from "../../model/object.ts";
import { Refusal } from "../../model/problem.ts";
import { type ResourceType, TYPES } from "../../model/resource-type.ts";
import { holdsData, mayOwnData } from "../../plan/data-owners.ts";
import { deniedProblem } from "../../plan/parse-api-error.ts";
import { needsFor } from "../../plan/permissions.ts";
import { isKeptAsData, reasonToKeep, reasonToKeepHookMade, RECREATED } from "../../plan/removals.ts";
import { claimTemplatesOf, isClaimOf } from "../../plan/stateful-sets.ts";
import { type ApplyPolicy, keysOf, type Removal } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import type { ReleaseRecord } from "../../release/record.ts";

function removalOf(live: KubeObject, type: ResourceType, policy: ApplyPolicy): Removal {
  return { key: keyOf(live), id: idOf(live), type, live, keep: reasonToKeep(live, policy, new Map()) };
}

/** Adds the claims of the release's StatefulSets, and those that an earlier `delete` has left. */
export function withSetClaims(record: ReleaseRecord): Reviser {
  return async (session, { changes, removals }, _state, policy) => {
    const left = record.head.claims ?? [];
    const own = removals.filter(
      ({ live, isForeign }) => isKind(live, "StatefulSet.apps") && !isForeign && claimTemplatesOf(live).length > 0,
    );
    const namespaces = new Set([...own.map(({ id }) => id), ...left].map(({ namespace }) => namespace));
    const types = [TYPES.PersistentVolumeClaim, TYPES.StatefulSet];
    const lists = await Promise.all([...namespaces].map((namespace) => listEach(session, types, namespace, false)));
    const [obstacle] = lists.flatMap((list) => list.obstacle ?? []);
    // Without --prune-data the StatefulSets stay in that case, and say why.
    if (obstacle && (policy.pruneData || left.length > 0))
      throw new Refusal(deniedProblem(`${obstacle}, so the claims of the release's StatefulSets cannot be found`));

    const objects = lists.flatMap((list) => list.objects);
    const listed = new Set(keysOf(removals));
    const ownKeys = new Set(keysOf(own));
    const strangers = objects.filter((object) => isKind(object, "StatefulSet.apps") && !ownKeys.has(keyOf(object)));
    const claims = objects.flatMap((claim): Removal[] => {
      const { uid, labels } = claim.metadata;
      if (!isKind(claim, "PersistentVolumeClaim") || listed.has(keyOf(claim)) || labels?.[PART_OF]) return [];
      const set = own.find(({ live }) => isClaimOf(claim, live));
      const entry = left.find((one) => keyOf(one) === keyOf(claim));
      if (!set && !entry) return [];
      const removal = removalOf(claim, TYPES.PersistentVolumeClaim, policy);
      if (set) return [set.keep && !isKeptAsData(set) ? { ...removal, keep: `${nameOf(set.id)} stays` } : removal];
      const heir = strangers.find((other) => isClaimOf(claim, other));
      if (heir) return [{ ...removal, keep: `it now belongs to ${nameOf(heir)}`, isForeign: true }];
      return [(entry?.uid ?? uid) === uid ? removal : { ...removal, keep: RECREATED, isForeign: true }];
    });
    if (claims.every(({ keep }) => keep)) return { changes, removals: [...removals, ...claims] };
    const spared = await spareInUse(session, [...removals, ...claims], { incomplete: [] }, []);
    return { changes, removals: [...removals, ...spared.slice(removals.length)] };
  };
}

/** Whether it is data that stays, and that may open only with the passwords that it was made with. */
export function mayNeedPasswords({ keep, live, isForeign }: Removal): boolean {
  if (keep === undefined || isForeign || isKind(live, "Namespace", CRD)) return false;
  return holdsData(live, new Map()) || mayOwnData(live);
}

/** Keeps the Secrets that install hooks made while any data stays, as Helm does. */
export const withHookSecrets: Reviser = async (_session, { changes, removals }, _state, policy) => {
  const spared = (one: Removal): Removal =>
    isKind(one.live, "Secret") ? { ...one, keep: one.keep ?? reasonToKeepHookMade(one.live, policy) } : one;
  return { changes, removals: removals.some(mayNeedPasswords) ? removals.map(spared) : removals };
};

/** The release's namespace, if `--create-namespace` made it for this release and no manifest has taken it over. */
export async function createdNamespaceOf(session: ReleaseSession): Promise<KubeObject | undefined> {
  const namespace = await ifAllowed(session.cluster.get({ type: TYPES.Namespace, name: session.namespace }, session));
  const { annotations, labels } = namespace?.metadata ?? {};
  return annotations?.[CREATED_FOR] === session.release.name && !labels?.[PART_OF] ? namespace : undefined;
}

/** Adds the namespace that was made for the release. */
export function withCreatedNamespace(namespace: KubeObject | undefined): Reviser {
  return async (session, { changes, removals }, _state, policy) => {
    if (!namespace || keysOf(removals).includes(keyOf(namespace))) return { changes, removals };
    const removal = removalOf(namespace, TYPES.Namespace, policy);
    const denied = removal.keep
      ? []
      : await session.cluster.denied(needsFor(["delete"], removal.type, namespace.metadata), session);
    const keep = denied.length > 0 ? "this account may not delete namespaces" : removal.keep;
    return { changes, removals: [...removals, { ...removal, keep }] };
  };
}
