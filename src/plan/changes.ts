// Decides, for each manifest, whether and what to write. The dry run refines this afterwards.

import { CRD, isKind, isWorkload } from "../model/kinds.ts";
import { applySetIdOf, isOwnedElsewhere, PART_OF, RELEASE_MARK, releaseMarkOf, VERSION } from "../model/marks.ts";
import { type KubeObject, withAnnotations, withLabels } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { type Entry, isOnTrial } from "../model/record.ts";
import { withLiveSelector } from "../model/selector.ts";
import { at, extended, withValue } from "../util/data.ts";
import { autoscaledTest } from "./autoscalers.ts";
import { isAsRecorded } from "./fingerprint.ts";
import { type DeployId, isPlannedAsTask, planTaskRun } from "./tasks.ts";
import type { ApplyPolicy, Change, Desired, LiveState } from "./types.ts";

function ownedElsewhereProblem({ live, ...manifest }: Change): Problem {
  const name = live && releaseMarkOf(live);
  return {
    code: "owned-elsewhere",
    ...locationOf(manifest),
    message: `it belongs to ${name ? `the release ${name}` : "another tool's ApplySet"}`,
    hint: "Remove it from these manifests, or move it here with --adopt.",
  };
}

/** The change of an object that this command does not write. */
function skipped(change: Change, reason: string, entry: Entry | undefined): Change {
  const { awaited, dormant, digest, restores, adopted, live } = change;
  const isInPlace = entry?.digest === digest && !dormant && !restores && !(adopted && live);
  const action = isInPlace ? "unchanged" : "kept";
  return { ...change, action, write: false, differsFromLastGood: false, reason, live: awaited ? live : undefined };
}

/** The change of an object that the server has refused, in a run that goes on without it. */
export function refused(change: Change, { message }: Problem): Change {
  return {
    ...change,
    action: "kept",
    write: false,
    deferred: false,
    wasRefused: true,
    reason: `it could not be put back: ${message}`,
  };
}

/** Whether only a dry run can tell if the live object is as the manifest wants it. */
export function needsComparing(desired: Desired, state: Pick<LiveState, "release" | "inventory" | "live">): boolean {
  const { untouched, unmanaged, restores, outOfSync } = desired;
  return !untouched && Boolean(unmanaged || restores || outOfSync || !isAsRecorded(desired, state));
}

/** `deployId` gives the identity of the deploy that a task belongs to. See `planTaskRun`. */
export function decideChanges(
  all: readonly Desired[],
  state: LiveState,
  policy: ApplyPolicy,
  deployId: (task: Desired) => DeployId = () => "",
): { changes: Change[]; problems: Problem[] } {
  const { release, inventory } = state;
  const setId = release && applySetIdOf(release);
  const isAutoscaled = autoscaledTest(all, state);
  const withOurMarks = (object: KubeObject): KubeObject =>
    release && setId
      ? withAnnotations(withLabels(object, { [PART_OF]: setId }), {
          [RELEASE_MARK]: `${release.namespace}/${release.name}`,
        })
      : object;
  const problems: Problem[] = [];

  const changes = all.map((desired): Change => {
    const live = state.live.get(desired.key);
    const entry = inventory.get(desired.key);
    const owner = live?.metadata.labels?.[PART_OF];
    const adopted = live !== undefined && (owner !== setId || !entry);
    const autoscaled = live !== undefined && isAutoscaled(live);
    const { object } = withLiveSelector(desired, live);
    const body = autoscaled ? withValue(object, ["spec", "replicas"], undefined) : object;
    // A version was given its count by the one that it took over from.
    const isVersion = live?.metadata.labels?.[VERSION] !== undefined;
    const write = needsComparing(desired, state);
    const change: Change = extended(desired, {
      action: write ? (live ? "updated" : "created") : "unchanged",
      toApply: desired.unmanaged ? body : withOurMarks(body),
      write,
      live,
      adopted,
      keepReplicas:
        at(body, "spec", "replicas") === undefined &&
        (autoscaled || desired.restores?.replicas !== undefined || ((adopted || isVersion) && isWorkload(body))),
      differsFromLastGood: !desired.untouched && entry?.good !== desired.digest,
      wasOnTrial: isOnTrial(entry),
    });

    if (desired.untouched) return change;
    const skipReason = desired.dormant ?? desired.skipReason;
    if (skipReason) return skipped(change, skipReason, entry);
    if (isOwnedElsewhere(live, release) && !policy.adopt) problems.push(ownedElsewhereProblem(change));
    if (isPlannedAsTask(change)) return planTaskRun(change, state, deployId(desired));
    if (!live?.metadata.deletionTimestamp) return change;
    if (isKind(live, "Namespace", "PersistentVolumeClaim", "PersistentVolume", CRD)) {
      const hint = "Deploy again once it is gone.";
      problems.push({ code: "deleted", ...locationOf(desired), message: "it is being deleted", hint });
    }
    return { ...change, action: "replaced", reason: "it is being deleted" };
  });
  return { changes, problems };
}

/** Whether the change creates, updates or replaces its object. */
export function isChanging({ action }: Pick<Change, "action">): boolean {
  return action !== "unchanged" && action !== "kept";
}

/** Whether the verdict covers it. That is what this deploy writes, and what differs from the last good revision. */
export function isJudged({ action, differsFromLastGood, live, settings, awaited, wasUnhealthy }: Change): boolean {
  if (settings.wait === false || wasUnhealthy) return false;
  if (action === "kept") return awaited === true;
  return action !== "unchanged" || awaited === true || (differsFromLastGood && live !== undefined);
}
