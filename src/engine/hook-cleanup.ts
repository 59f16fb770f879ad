// Follows the delete policies of Helm's hooks. It comes after the record is saved, so that no hook that is gone runs again.

import { ApiError } from "../kube/api-error.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { addressOf, type Runtime, warnOf } from "../kube/runtime.ts";
import { idOf, nameOf } from "../model/object.ts";
import { about } from "../model/problem.ts";
import { dataIn } from "../plan/data-owners.ts";
import { isSpent, mayBeAtWork, reasonToKeepHook } from "../plan/hook-cleanup.ts";
import type { Change, Inventory, Removal } from "../plan/types.ts";
import { hasFailedRun } from "../watch/verdict.ts";
import { claimOwnersAmong } from "./claim-owners.ts";
import type { Execution } from "./execute.ts";
import { spareInUse } from "./in-use.ts";
import { removeAll } from "./remove.ts";

/** The hook as it is now, if it is still the one that this run knows. */
async function removalOf(runtime: Runtime, hook: Change, { journal }: Execution): Promise<Removal[]> {
  const { key, type, object, live } = hook;
  const known = journal.stored.get(key) ?? live;
  const id = idOf(object);
  const current = known && (await runtime.cluster.get(addressOf(type, id), runtime));
  if (!current || current.metadata.uid !== known.metadata.uid || current.metadata.deletionTimestamp) return [];
  return [{ key, id, type, live: current, keep: reasonToKeepHook(hook, current) }];
}

async function removeSpent(runtime: Runtime, hooks: readonly Change[], execution: Execution): Promise<void> {
  const found = (await Promise.all(hooks.map((hook) => removalOf(runtime, hook, execution)))).flat();
  const claimOwners = await claimOwnersAmong(
    runtime,
    found.map(({ live }) => live),
  );
  const guarded = found.map((one) => ({ ...one, keep: one.keep ?? dataIn(one.live, claimOwners) }));
  const removals = await spareInUse(
    runtime,
    guarded,
    { incomplete: [] },
    execution.changes.map(({ object }) => object.metadata.namespace),
  );
  const { handled, refusals } = await removeAll(
    runtime,
    removals.filter(({ keep }) => !keep),
  );
  warnOf(runtime, refusals);
  for (const { id, keep } of [...handled, ...removals.filter((one) => one.keep)]) {
    const message = keep ? `stays, despite its delete policy: ${keep}` : "is deleted, by its delete policy";
    runtime.emit({ type: "note", message: `the hook ${nameOf(id)} ${message}` });
  }
}

/** The verdict is already given, so whatever goes wrong here is a warning. */
export async function cleanUpHooks(runtime: Runtime, execution: Execution, inventory: Inventory): Promise<void> {
  const { outcome, changes, health, journal } = execution;
  if (outcome !== "succeeded" && !hasFailedRun(execution)) return;
  const runPassed =
    outcome === "succeeded" &&
    !changes.some(({ key, live }) => mayBeAtWork(journal.stored.get(key) ?? live, health.get(key)));
  const spent = changes.filter((hook) => {
    const { key, taskRunId, live } = hook;
    if (!taskRunId || !(live ?? journal.stored.has(key))) return false;
    const passed = journal.ran.has(key) || inventory.get(key)?.ran === taskRunId;
    return isSpent(hook, { passed, failed: health.get(key)?.state === "failed", runPassed });
  });
  const [first] = spent;
  if (!first) return;
  try {
    await removeSpent(runtime, spent, execution);
  } catch (error) {
    const why =
      error instanceof ApiError ? error.message : outcomeOfError(error, runtime.signal, true).problems[0]?.message;
    warnOf(runtime, [
      { code: "not-pruned", ...about(first.object), message: `its delete policy was not followed: ${why}` },
    ]);
  }
}
