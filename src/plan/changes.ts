// Decides, for each manifest, whether and what to write. The dry run refines this afterwards.
import { healthAlone } from "../health/assess.ts";
import { GENERATED_FOR } from "../model/expose-annotations.ts";
import { CRD, isKind, isTask, isWorkload } from "../model/kinds.ts";
import { applySetIdOf, PART_OF, RELEASE_MARK, RUN_MARK } from "../model/marks.ts";
import { type KubeObject, withAnnotations, withLabels } from "../model/object.ts";
import { templateOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { withLiveSelector } from "../model/selector.ts";
import { at, withValue } from "../util/data.ts";
import { autoscaledTest } from "./autoscalers.ts";
import { keyedMark } from "./config-mark.ts";
import { isHook } from "./helm-hooks.ts";
import { isAsRecorded } from "./inventory.ts";
import { stageOf } from "./stages.ts";
import type { ApplyPolicy, Change, Desired, LiveState } from "./types.ts";

/** Helm runs a hook on every upgrade, which a backup depends on. */
export function runsEveryRevision(change: Change): boolean {
  return stageOf(change) === "after" || isHook(change);
}

/** Such a task belongs to its revision; any other only to its template, which carries the config mark. */
export function planTaskRun(change: Change, { salt, inventory }: LiveState, revision: number): Change {
  const { object, live, key } = change;
  const isPerRevision = runsEveryRevision(change);
  const run = keyedMark(salt, [
    isKind(object, "Pod") ? [object.spec, object.metadata.annotations] : templateOf(object),
    isPerRevision ? revision : 0,
  ]);
  const hasRun = inventory.get(key)?.ran === run;
  const marked = {
    ...change,
    taskRunId: run,
    differsFromLastGood: change.differsFromLastGood || !hasRun,
    toApply: withAnnotations(change.toApply, { [RUN_MARK]: run }),
  };
  if (!live) {
    return hasRun
      ? { ...marked, action: "unchanged", write: false, reason: "it has already run" }
      : { ...marked, action: "created", write: true };
  }
  const liveRun = live.metadata.annotations?.[RUN_MARK];
  const again = (reason: string): Change => ({ ...marked, action: "replaced", write: true, reason });
  const { state } = healthAlone(live);
  if (state === "failed") return again("its last run failed");
  // It is being cleaned up, and an apply could bring it back.
  if (live.metadata.deletionTimestamp && liveRun === run) return { ...marked, action: "unchanged", write: false };
  if (isPerRevision && liveRun !== run) return again("it runs for every new revision");
  return liveRun === undefined || liveRun === run ? marked : again("its template or its config changed");
}

/** Why a rollback leaves this object as it is. */
function leftByRollback({ object }: Desired, live: KubeObject | undefined, isForeign: boolean): string | undefined {
  if (isTask(object)) return "a rollback runs no task";
  if (isForeign) return "it now belongs to another release";
  return live && isKind(object, "PersistentVolumeClaim", CRD)
    ? "a rollback leaves claims and CRDs as they are"
    : undefined;
}

export function decideChanges(
  all: readonly Desired[],
  situation: LiveState,
  rules: ApplyPolicy,
  revision: number,
): { changes: Change[]; problems: Problem[] } {
  const { release, inventory } = situation;
  const setId = release && applySetIdOf(release);
  const isAutoscaled = autoscaledTest(all, situation);
  const problems: Problem[] = [];

  const changes = all.map((desired): Change => {
    const live = situation.live.get(desired.key);
    const entry = inventory.get(desired.key);
    const owner = live?.metadata.labels?.[PART_OF];
    const isForeign = owner !== undefined && owner !== setId && !rules.adopt;
    const adopted = live !== undefined && (owner !== setId || !entry);
    const autoscaled = live !== undefined && isAutoscaled(live);

    const { object } = withLiveSelector(desired, live);
    let toApply = autoscaled ? withValue(object, ["spec", "replicas"], undefined) : object;
    if (release && setId && !desired.unmanaged) {
      toApply = withAnnotations(withLabels(toApply, { [PART_OF]: setId }), {
        [RELEASE_MARK]: `${release.namespace}/${release.name}`,
      });
    }
    const write = desired.unmanaged === true || !isAsRecorded(desired, entry, live);
    const change: Change = {
      ...desired,
      action: live ? (write ? "updated" : "unchanged") : "created",
      toApply,
      write,
      live,
      adopted,
      keepReplicas: at(toApply, "spec", "replicas") === undefined && (autoscaled || (adopted && isWorkload(toApply))),
      differsFromLastGood: entry?.good !== desired.digest,
    };

    const left = desired.dormant ?? (rules.rollback && leftByRollback(desired, live, isForeign));
    if (left)
      return {
        ...change,
        action: entry?.digest === desired.digest && !isForeign && !desired.dormant ? "unchanged" : "kept",
        write: false,
        differsFromLastGood: false,
        reason: left,
        live: undefined,
      };
    if (isForeign) {
      const name = live?.metadata.annotations?.[RELEASE_MARK];
      const message = `it belongs to ${name ? `the release ${name}` : "another tool's ApplySet"}`;
      problems.push({
        code: "owned-elsewhere",
        ...locationOf(desired),
        message,
        hint: "Remove it from these manifests, or move it here with --adopt.",
      });
    }
    const generatedFor = desired.object.metadata.annotations?.[GENERATED_FOR];
    const isHandMade = live !== undefined && owner === undefined && !live.metadata.annotations?.[GENERATED_FOR];
    if (generatedFor && isHandMade && !rules.adopt && !rules.rollback) {
      problems.push({
        code: "expose-conflict",
        ...locationOf(desired),
        message: `it exists already, and tiderun.dev/expose on ${generatedFor} would overwrite it`,
        hint: "Remove the annotation, or let the generated object take its place with --adopt.",
      });
    }
    if (isTask(desired.object)) return planTaskRun(change, situation, revision);
    if (!live?.metadata.deletionTimestamp) return change;
    if (isKind(live, "Namespace", "PersistentVolumeClaim", "PersistentVolume", CRD)) {
      problems.push({
        code: "deleted",
        ...locationOf(desired),
        message: "it is being deleted",
        hint: "Deploy again once it is gone.",
      });
    }
    return { ...change, action: "replaced", reason: "it is being deleted" };
  });
  return { changes, problems };
}

/** The verdict covers what this deploy writes, and what differs from the last good revision. */
export function isJudged({ action, differsFromLastGood, live, settings }: Change): boolean {
  if (settings.wait === false || action === "kept") return false;
  return action !== "unchanged" || (differsFromLastGood && live !== undefined);
}
