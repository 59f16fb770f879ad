// The `prune` step: deletes what has left the manifests, unless something still uses it.

import { type Runtime, warnOf } from "../../kube/runtime.ts";
import { isCustom, isWorkload } from "../../model/kinds.ts";
import { isJudged } from "../../plan/changes.ts";
import { deletionWaves } from "../../plan/deletion-order.ts";
import { keptAfterRefusals } from "../../plan/rollback-rules.ts";
import type { StepOf } from "../../plan/steps.ts";
import type { Change, Removal } from "../../plan/types.ts";
import { PASSED, type Verdict } from "../../watch/verdict.ts";
import { spareInUse } from "../in-use.ts";
import { awaitGone, removeAll } from "../remove.ts";
import { isIncomplete, noteRemoval, pickAll, type Run } from "../run.ts";

/** How long an operator that is being pruned too gets to finalise its custom resources. */
export const FINALISING = 60_000;

/** `onDone` gets each removal, with `keep` set if it stayed. What cannot be deleted is left for the next deploy. */
async function prune(
  runtime: Runtime,
  removals: readonly Removal[],
  onDone: (removal: Removal) => void,
): Promise<void> {
  for (const removal of removals) if (removal.keep) onDone(removal);
  const waves = deletionWaves(removals.filter(({ keep }) => !keep));
  for (const [index, wave] of waves.entries()) {
    const { handled, refusals } = await removeAll(runtime, wave);
    warnOf(runtime, refusals);
    handled.forEach(onDone);

    const later = waves.slice(index + 1).flat();
    const finalising = handled.filter(({ keep, live }) => !keep && isCustom(live) && live.metadata.finalizers?.length);
    const stuck = later.length > 0 ? await awaitGone(runtime, finalising, FINALISING) : [];
    if (stuck.length === 0) continue;
    warnOf(runtime, stuck);
    for (const removal of later) onDone({ ...removal, keep: `it may be needed to finalise ${stuck[0]?.object}` });
    return;
  }
}

export async function runPrune(run: Run, { keys }: StepOf<"prune">): Promise<Verdict> {
  const { runtime, journal, watcher } = run;
  const changes = [...run.changes.values()];
  const isUnfinished = (change: Change): boolean =>
    isJudged(change) ? isIncomplete(watcher.healthOf(change.key)) : change.action === "created";
  const incomplete = changes
    .filter((change) => isWorkload(change.object) && isUnfinished(change))
    .map(({ object }) => object);
  const namespaces = changes.map(({ object }) => object.metadata.namespace);
  const refusals = changes.filter(({ wasRefused }) => wasRefused);
  const left = pickAll(run.removals, keys)
    .filter(({ key }) => !journal.deleted.has(key))
    .map((removal) => ({ ...removal, keep: removal.keep ?? keptAfterRefusals(removal, refusals) }));
  await prune(runtime, await spareInUse(runtime, left, { incomplete }, namespaces), (removal) =>
    noteRemoval(run, removal),
  );
  return PASSED;
}
