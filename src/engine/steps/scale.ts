// The `scale` and `hold` steps of a canary: note how far it has got, and give it the pods for its next share.

import { ApiError } from "../../kube/api-error.ts";
import { addressOf, beforeWrite } from "../../kube/runtime.ts";
import type { CanaryMark } from "../../model/canary.ts";
import { idOf, type Key } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { rejectionProblem } from "../../plan/parse-api-error.ts";
import type { StandingEdit, Size, StepOf } from "../../plan/steps.ts";
import { keysOf } from "../../plan/types.ts";
import { editTraffic } from "../../traffic/edit.ts";
import { markCanary } from "../../traffic/marks.ts";
import { numberAt, withValue } from "../../util/data.ts";
import { failedBy, PASSED, type Verdict } from "../../watch/verdict.ts";
import { boundsOf, type Ending, noteEdits, pickAll, type Run } from "../run.ts";
import { applyChange } from "../write.ts";
import { trackAsServing } from "./observe.ts";

async function writeMarks({ runtime, changes }: Run, marks: Readonly<Record<Key, CanaryMark>>): Promise<Problem[]> {
  const writes = Object.entries(marks).flatMap(([key, mark]) =>
    pickAll(changes, [key]).map(({ toApply }) => markCanary(runtime, idOf(toApply), mark)),
  );
  return (await Promise.all(writes)).flat();
}

async function writeEdits(run: Run, edits: readonly StandingEdit[]): Promise<Problem[]> {
  noteEdits(
    run,
    edits.map(({ id }) => id),
  );
  const writes = edits.map(({ type, id, merge }) =>
    editTraffic(run.runtime, { type, object: id, patch: { type: "merge", body: merge } }),
  );
  return (await Promise.all(writes)).flat();
}

async function replicasFor({ runtime }: Run, { replicas, follows }: Size): Promise<number> {
  if (!follows) return replicas;
  const stable = await runtime.cluster.get(addressOf(TYPES.Deployment, follows.deployment), runtime);
  const growth = Math.max(1, (numberAt(stable, "spec", "replicas") ?? 0) / follows.replicas);
  return Math.ceil(replicas * growth);
}

async function resize(run: Run, size: Size, isFull: boolean): Promise<Problem[]> {
  const { runtime, policy, journal, changes } = run;
  const planned = changes.get(size.key);
  if (!planned) return [];
  const toApply = withValue(planned.toApply, ["spec", "replicas"], await replicasFor(run, size));
  const change = { ...planned, toApply, write: true, outOfSync: isFull ? planned.fullSize?.outOfSync : true };
  journal.attempted.add(size.key);
  try {
    journal.stored.set(size.key, await applyChange(runtime, change, policy, { beforeSend: beforeWrite(runtime) }));
  } catch (error) {
    if (error instanceof ApiError) return [rejectionProblem(change, error, "apply-failed")];
    throw error;
  }
  changes.set(size.key, change);
  return [];
}

export async function runScale(run: Run, step: StepOf<"scale">): Promise<Verdict> {
  const { sizes, marks, edits, isFull = false } = step;
  const refusals = [...(await writeEdits(run, edits)), ...(await writeMarks(run, marks))];
  if (refusals.length > 0) return failedBy(refusals);
  const problems = (await Promise.all(sizes.map((size) => resize(run, size, isFull)))).flat();
  if (problems.length > 0) return failedBy(problems);
  await trackAsServing(run, keysOf(sizes));
  return run.watcher.wait(keysOf(sizes), boundsOf(run, step));
}

export async function runHold(run: Run, { marks = {} }: StepOf<"hold">): Promise<Ending> {
  const problems = await writeMarks(run, marks);
  if (problems.length > 0) return failedBy(problems);
  const canaries = Object.entries(marks).flatMap(([key, { step, steps, share }]) =>
    pickAll(run.changes, [key]).map(({ toApply }) => ({ object: idOf(toApply), step, steps, share })),
  );
  return { ...PASSED, held: true, ...(canaries.length > 0 && { canaries }) };
}
