// What a deploy does about a workload that someone has paused: it keeps the pause, refuses, or ends it.

import type { Session } from "../../kube/runtime.ts";
import type { KubeObject } from "../../model/object.ts";
import { isPausedByHand, pausedByHandProblem, wantsRollout, withoutPauses, withPausesKept } from "../../plan/pauses.ts";
import { rollsPods } from "../../plan/rolls.ts";
import type { Changes } from "../../plan/strategy.ts";
import { type ApplyPolicy, type Change, type Removal } from "../../plan/types.ts";
import { dryRunAll } from "../dry-run.ts";
import type { Check, Reviser } from "../profile.ts";

/** Those of the changes that give a new pod template. Checks run beside the dry runs, so this makes its own. */
async function withNewTemplates(
  session: Session,
  some: readonly Change[],
  planned: Changes,
  policy: ApplyPolicy,
): Promise<Change[]> {
  const quiet = { ...session, emit: () => {} };
  const { changes } = await dryRunAll(quiet, some, { ...planned, policy, mayDefer: () => true });
  return changes.filter((change) => (change.deferred ? change.differsFromLastGood : rollsPods(change)));
}

/** Refuses a new template for a workload that someone has paused, or a new version of it, by `areVersions`. */
export function pausedByHandCheck(areVersions: (a: KubeObject, b: KubeObject) => boolean): Check {
  return async (session, planned, { state: { inventory }, policy }) => {
    if (policy.resume) return {};
    const isHeld = ({ key, live }: Change | Removal): boolean => isPausedByHand(live, inventory.get(key));
    const rolling = planned.changes.filter(wantsRollout);
    const changed = await withNewTemplates(session, rolling.filter(isHeld), planned, policy);
    const succeeded = planned.removals
      .filter(isHeld)
      .flatMap(({ live }) =>
        rolling
          .filter(({ action, toApply }) => action === "created" && areVersions(toApply, live))
          .map((change) => pausedByHandProblem(change, live)),
      );
    return {
      problems: [...changed.flatMap((one) => (one.live ? pausedByHandProblem(one, one.live) : [])), ...succeeded],
    };
  };
}

/** Ends the pauses of the workloads that are applied, whoever set them. */
export const endPauses: Reviser = async (_session, planned) => withoutPauses(planned);

/** Keeps people's pauses, unless `--resume` says to end them. */
export const respectPauses: Reviser = async (_session, planned, _state, { resume }) =>
  resume ? withoutPauses(planned) : withPausesKept(planned);
