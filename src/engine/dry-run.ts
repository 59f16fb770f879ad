// The dry run of each change. It finds what the server would reject, and what would turn out to change nothing.
import { isDeepStrictEqual } from "node:util";
import { ApiError, hasCode } from "../kube/api-error.ts";
import { addressOf, beginEach, type Runtime, warnOf } from "../kube/runtime.ts";
import { isKind, isTask } from "../model/kinds.ts";
import { MANAGER } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { locationOf, type Problem, Refusal } from "../model/problem.ts";
import { changedFieldsAmong } from "../plan/changed-fields.ts";
import { dataIn } from "../plan/data-owners.ts";
import { fieldNamesOf } from "../plan/dropped-fields.ts";
import { clashesOf, mayReplace, OPENSHIFT_ROUTE, resolveClashes } from "../plan/exclusive-resources.ts";
import { contentOf } from "../plan/live-to-manifest.ts";
import { overrideWarnings } from "../plan/overrides.ts";
import {
  type Conflict,
  immutableFieldsIn,
  isVersionGap,
  type Rejection,
  rejectionProblem,
} from "../plan/parse-api-error.ts";
import { withoutFilledPlaceholders } from "../plan/placeholders.ts";
import { projectionPatch } from "../plan/predict-apply.ts";
import { isScaledByOthers, type FieldTakeover, takeoverFor } from "../plan/takeover.ts";
import type { ApplyPolicy, Change, Removal } from "../plan/types.ts";
import { webhookObstacle } from "../plan/webhooks.ts";
import { claimOwnersAmong } from "./claim-owners.ts";
import { restoredFields, restoredProblem } from "./dropped-fields.ts";
import { checkScaleDown, checkSetReplacement } from "./stateful-sets.ts";
import { applyChange, asReplacement } from "./write.ts";

export type DryRunning = {
  policy: ApplyPolicy;
  /** All of the plan's changes and removals. */
  changes: readonly Change[];
  removals: readonly Removal[];
  mayDefer: (change: Change, rejection: Rejection) => boolean;
};

/** The server validates a new object before it notices that the name, the ports and the quota are taken by the old. */
async function checkReplacement(runtime: Runtime, change: Change, policy: ApplyPolicy): Promise<Change> {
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
  const { live } = change;
  const replacement: Change = { ...change, action: "replaced", deferred: false };
  return live && isKind(live, "StatefulSet.apps")
    ? checkSetReplacement(runtime, replacement, live, policy)
    : replacement;
}

async function resolveImmutable(
  runtime: Runtime,
  change: Change,
  live: KubeObject,
  fields: readonly string[],
  policy: ApplyPolicy,
): Promise<Change> {
  const what = `${changedFieldsAmong(fields, change.toApply, live).join(", ")} cannot be changed in place`;
  const refusal = (hint: string): Refusal =>
    new Refusal({ code: "immutable-field", ...locationOf(change), message: what, hint });
  const isSet = isKind(live, "StatefulSet.apps");
  if (!isTask(live) && !mayReplace(change, policy, live)) {
    const annotate = 'annotate it with tiderun.dev/replace: "true" to have it deleted and created again';
    throw refusal(
      isSet
        ? `Undo that change, or ${annotate}. Its pods and claims are kept.`
        : `Undo that change, give the object a new name, or ${annotate}.`,
    );
  }
  // A StatefulSet is deleted without its dependents, so its claims are safe.
  const data = isSet || policy.pruneData ? undefined : dataIn(live, await claimOwnersAmong(runtime, [live]));
  if (data) throw refusal(`It is not replaced, because ${data}. If that data may go, add --prune-data.`);
  const keepReplicas = change.keepReplicas || isScaledByOthers(live, change.toApply);
  return checkReplacement(runtime, { ...change, keepReplicas, reason: what }, policy);
}

type Tried = { change: Change; result: KubeObject; takeover?: FieldTakeover; overridden: Conflict[] };

/** What the live object would be after its takeover and its apply. */
async function tryUpdate(runtime: Runtime, change: Change, live: KubeObject, policy: ApplyPolicy): Promise<Tried> {
  const { toApply, type, keepReplicas } = change;
  const options = { dryRun: true, signal: runtime.signal };
  let overridden: Conflict[] = [];
  let takeover = takeoverFor(live, toApply, keepReplicas, change.takeover);
  try {
    const result = await applyChange(runtime, change, policy, options, (conflicts) => (overridden = conflicts));
    if (!takeover) return { change, result, overridden };
  } catch (error) {
    if (error instanceof ApiError && isVersionGap(error)) {
      change = { ...change, takeover: { ...change.takeover, movesVersion: true } };
      takeover = takeoverFor(live, toApply, keepReplicas, change.takeover);
    } else if (!hasCode(error, 422)) throw error;
    if (!takeover) throw error;
  }
  // The apply has shown conflicts and unknown fields, but its result would have what the takeover removes.
  const patch = { type: "json" as const, body: projectionPatch(live, toApply, takeover) };
  const result = await runtime.cluster.patch(addressOf(type, idOf(toApply)), patch, { ...options, manager: MANAGER });
  return { change, result, takeover, overridden };
}

/** The change that a dry run's result calls for: an update, or none. */
function asTried(runtime: Runtime, { change, result, takeover, overridden }: Tried, live: KubeObject): Change {
  if (!isDeepStrictEqual(contentOf(result), contentOf(live))) {
    if (!change.steered) warnOf(runtime, overrideWarnings(change, overridden, takeover?.from ?? []));
    return { ...change, dryRunResult: result, deferred: false };
  }
  const owners = ({ metadata }: KubeObject): unknown =>
    metadata.managedFields?.filter(({ manager }) => manager === MANAGER).map(({ fieldsV1 }) => fieldsV1);
  // Applying to a finished task could bring it back, if it is cleaned up in between.
  const write =
    !isTask(live) &&
    (takeover !== undefined ||
      change.unmanaged === true ||
      change.steered === true ||
      !isDeepStrictEqual(owners(result), owners(live)));
  return { ...change, action: "unchanged", write, deferred: false };
}

async function dryRun(runtime: Runtime, change: Change, policy: ApplyPolicy): Promise<Change> {
  if (change.action === "replaced") return checkReplacement(runtime, change, policy);
  const { live } = change;
  if (!live) {
    await applyChange(runtime, change, policy, { dryRun: true, signal: runtime.signal });
    return { ...change, deferred: false };
  }

  let tried: Tried;
  try {
    const toApply = withoutFilledPlaceholders(change.toApply, live);
    const takeover = policy.forceConflicts ? { ...change.takeover, fromAppliers: true } : change.takeover;
    tried = await tryUpdate(runtime, { ...change, toApply, takeover }, live, policy);
  } catch (error) {
    const fields = error instanceof ApiError ? immutableFieldsIn(error) : [];
    if (fields.length === 0) throw error;
    return resolveImmutable(runtime, change, live, fields, policy);
  }

  const owners = tried.takeover?.managedFields ?? live.metadata.managedFields ?? [];
  const restored = await restoredFields(runtime, change, { live, result: tried.result, owners });
  if (restored.length === 0) return asTried(runtime, tried, live);
  const names = fieldNamesOf(restored);
  const goesOn = policy.keepsGoing === true;
  if (mayReplace(change, policy, live)) {
    try {
      return await resolveImmutable(runtime, change, live, [names], policy);
    } catch (error) {
      if (!goesOn || !(error instanceof Refusal)) throw error;
    }
  }
  const shortfall = restoredProblem(change, names);
  // kubectl passes here, and leaves the value.
  if (change.takeover?.like && !goesOn) {
    warnOf(runtime, [shortfall]);
    return asTried(runtime, tried, live);
  }
  if (!goesOn) throw new Refusal(shortfall);
  return { ...asTried(runtime, tried, live), shortfall, reason: shortfall.message };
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
    const checked = await dryRun(runtime, change, policy);
    const { dryRunResult: next } = checked;
    return next && isKind(next, "StatefulSet.apps") ? await checkScaleDown(runtime, checked, next, policy) : checked;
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
