// A renamed workload cannot start while its predecessor's pods hold its host port or its single-writer claim.

import { ifAllowed } from "../kube/api-error.ts";
import type { Runtime } from "../kube/runtime.ts";
import { isWorkload } from "../model/kinds.ts";
import { referencesOf } from "../model/pod-template.ts";
import type { Problem } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { podClashesOf, resolveClashes } from "../plan/exclusive-resources.ts";
import type { Live, Removal } from "../plan/types.ts";
import type { Reviser } from "./profile.ts";
import { emptyReads, lookUp } from "./read.ts";

/** The claims that these removals' pods use, by key. */
export async function claimsUsedBy(runtime: Runtime, removals: readonly Removal[]): Promise<Live> {
  const used = removals.flatMap(({ live }) =>
    referencesOf(live).flatMap(({ kind, name }) =>
      kind === "PersistentVolumeClaim"
        ? [{ id: { group: "", kind, namespace: live.metadata.namespace, name }, type: TYPES[kind] }]
        : [],
    ),
  );
  const claims = emptyReads();
  await ifAllowed(lookUp(runtime, claims, used));
  return claims.live;
}

/** Has such a predecessor stopped first where `tiderun.dev/replace` allows that, and refuses the change elsewhere. */
export const stopPredecessors: Reviser = async (session, { changes, removals }, _state, policy) => {
  const leaving = removals.filter(({ live }) => isWorkload(live));
  const arriving = changes.filter(
    ({ write, predecessors, ...change }) =>
      write && !predecessors && podClashesOf(change, leaving, new Map()).length > 0,
  );
  if (arriving.length === 0) return { changes, removals };
  const claims = await claimsUsedBy(session, leaving);
  const problems: Problem[] = [];
  const revised = changes.map((change) => {
    const clashes = arriving.includes(change) ? podClashesOf(change, leaving, claims) : [];
    const resolved = clashes.length > 0 ? resolveClashes(change, clashes, policy) : change;
    if (!("code" in resolved)) return resolved;
    problems.push(resolved);
    return change;
  });
  return { changes: revised, removals, problems };
};
