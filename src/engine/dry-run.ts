// The dry run of each change. It finds what the server would reject, and what would turn out to change nothing.
import { isDeepStrictEqual } from "node:util";
import { ApiError, hasCode } from "../kube/api-error.ts";
import { addressOf, beginEach, type Runtime } from "../kube/runtime.ts";
import { isKind, isTask } from "../model/kinds.ts";
import { MANAGER } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { locationOf, type Problem, Refusal } from "../model/problem.ts";
import { clashesOf, mayReplace, OPENSHIFT_ROUTE, resolveClashes } from "../plan/exclusive-resources.ts";
import { contentOf } from "../plan/live-to-manifest.ts";
import { overrideWarnings } from "../plan/overrides.ts";
import { type Conflict, immutableFieldsIn, type Rejection, rejectionProblem } from "../plan/parse-api-error.ts";
import { projectionPatch } from "../plan/predict-apply.ts";
import { holdsData } from "../plan/removals.ts";
import { takeoverFor } from "../plan/takeover.ts";
import type { ApplyPolicy, Change, Removal } from "../plan/types.ts";
import { webhookObstacle } from "../plan/webhooks.ts";
import { claimOwnersAmong } from "./read.ts";
import { applyChange, asReplacement } from "./write.ts";

export type DryRunning = {
  policy: ApplyPolicy;
  /** All of the plan's changes and removals. */
  changes: readonly Change[];
  removals: readonly Removal[];
  mayDefer: (change: Change, rejection: Rejection) => boolean;
};

/** The server validates a new object before it notices that the name, the ports and the quota are taken by the old. */
async function checkReplacement(runtime: Runtime, change: Change): Promise<Change> {
  try {
    await runtime.cluster.create(change.type, asReplacement(change).toApply, {
      dryRun: true,
      manager: MANAGER,
      signal: runtime.signal,
    });
  } catch (error) {
    const isTaken =
      error instanceof ApiError && (error.code === 409 || /already allocated|exceeded quota/.test(error.message));
    if (!isTaken) throw error;
  }
  return { ...change, action: "replaced", deferred: false };
}

async function resolveImmutable(
  runtime: Runtime,
  change: Change,
  live: KubeObject,
  fields: readonly string[],
  policy: ApplyPolicy,
): Promise<Change> {
  const what = `${fields.join(", ")} cannot be changed in place`;
  const refusal = (hint: string): Refusal =>
    new Refusal({ code: "immutable-field", ...locationOf(change), message: what, hint });
  if (!isTask(live) && !mayReplace(change, policy, live)) {
    throw refusal(
      'Undo that change, give the object a new name, or annotate it with tiderun.dev/replace: "true" to have it deleted and created again.',
    );
  }
  if (holdsData(live, await claimOwnersAmong(runtime, [live])) && !policy.pruneData) {
    throw refusal("Replacing it would delete data. If that is what you mean, add --prune-data.");
  }
  return checkReplacement(runtime, { ...change, reason: what });
}

async function dryRun(runtime: Runtime, change: Change, policy: ApplyPolicy): Promise<Change> {
  if (change.action === "replaced") return checkReplacement(runtime, change);
  const { live, toApply, type, keepReplicas } = change;
  const options = { dryRun: true, signal: runtime.signal };
  const takeover = live && takeoverFor(live, toApply, keepReplicas);
  let overridden: Conflict[] = [];
  const applied = applyChange(runtime, change, policy, options, (conflicts) => (overridden = conflicts));
  if (!live) return applied.then(() => ({ ...change, deferred: false }));

  let dryRunResult: KubeObject;
  try {
    if (takeover) {
      // The apply still shows conflicts and unknown fields, but its result would have what the takeover removes.
      await applied.catch((error: unknown) => {
        if (!hasCode(error, 422)) throw error;
      });
      const patch = { type: "json" as const, body: projectionPatch(live, toApply, takeover) };
      dryRunResult = await runtime.cluster.patch(addressOf(type, idOf(toApply)), patch, {
        ...options,
        manager: MANAGER,
      });
    } else dryRunResult = await applied;
  } catch (error) {
    const fields = error instanceof ApiError ? immutableFieldsIn(error) : [];
    if (fields.length === 0) throw error;
    return resolveImmutable(runtime, change, live, fields, policy);
  }

  if (!isDeepStrictEqual(contentOf(dryRunResult), contentOf(live))) {
    for (const warning of overrideWarnings(change, overridden, takeover?.from ?? []))
      runtime.emit({ type: "warning", warning });
    return { ...change, dryRunResult, deferred: false };
  }
  const owners = ({ metadata }: KubeObject): unknown =>
    metadata.managedFields?.filter(({ manager }) => manager === MANAGER).map(({ fieldsV1 }) => fieldsV1);
  // Applying to a finished task could bring it back, if it is cleaned up in between.
  const write =
    !isTask(live) &&
    (takeover !== undefined || change.unmanaged === true || !isDeepStrictEqual(owners(dryRunResult), owners(live)));
  return { ...change, action: "unchanged", write, deferred: false };
}

/** Rejects with the server's own error where the object may only be early. */
export async function dryRunChange(
  runtime: Runtime,
  change: Change,
  { policy, removals }: DryRunning,
): Promise<Change> {
  const clashes = change.predecessors ? [] : clashesOf(change, removals);
  const clashed = (): Change => {
    const resolved = resolveClashes(change, clashes, policy);
    if ("code" in resolved) throw new Refusal(resolved);
    return resolved;
  };
  if (clashes.length > 0 && isKind(change.object, "Service", OPENSHIFT_ROUTE)) return clashed();
  try {
    return await dryRun(runtime, change, policy);
  } catch (error) {
    // Two Ingresses may share a host unless the controller's admission webhook objects.
    if (clashes.length > 0 && error instanceof ApiError && /denied/.test(error.message)) return clashed();
    throw error;
  }
}

/** Every problem is gathered, so that all can be reported together. */
export async function dryRunAll(
  runtime: Runtime,
  changes: readonly Change[],
  context: DryRunning,
): Promise<{ changes: Change[]; problems: Problem[] }> {
  const checked = await Promise.all(
    beginEach(changes, async (change): Promise<{ change: Change; problems?: readonly Problem[] }> => {
      if (!change.write) return { change };
      try {
        return { change: await dryRunChange(runtime, change, context) };
      } catch (error) {
        if (error instanceof Refusal) return { change, problems: error.problems };
        if (!(error instanceof ApiError)) throw error;
        const obstacle = webhookObstacle(error, context);
        if (obstacle || context.mayDefer(change, error)) return { change: { ...change, ...obstacle, deferred: true } };
        return { change, problems: [rejectionProblem(change, error, "invalid-manifest")] };
      }
    }),
  );
  return { changes: checked.map(({ change }) => change), problems: checked.flatMap(({ problems = [] }) => problems) };
}
