import { progressDeadlineOf } from "../../health/assess.ts";
import type { Cause, Health } from "../../health/types.ts";
import { anyOf, type Session, warnOf } from "../../kube/runtime.ts";
import { settingsOf } from "../../model/annotations.ts";
import type { HealthRule } from "../../model/judging.ts";
import { idOf, keyOf, type KubeObject, nameOf } from "../../model/object.ts";
import { sameTemplate, templateOf } from "../../model/pod-template.ts";
import { about, type Problem } from "../../model/problem.ts";
import type { ResourceResult, Result } from "../../model/result.ts";
import { watchPermissions } from "../../plan/permissions.ts";
import type { RuleOf } from "../../release/behind.ts";
import { diagnose, problemOf } from "../../watch/diagnose.ts";
import { onceObserved, takeSnapshot } from "../../watch/snapshot.ts";
import type { WatchSpec } from "../../watch/watch-state.ts";
import { createWatcher, deadlineFor, type WaitOptions } from "../../watch/watcher.ts";
import { listRevisions, revisionNumbered } from "../../workloads/revisions.ts";
import { readWorkload } from "../../workloads/workload.ts";
import type { VerdictOptions } from "../options.ts";
import { operate, type PartialResult } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { checkRevision, findWorkloads, type Found, requirePermissions, watchedObjectOf } from "./find.ts";
import type { WorkloadOptions } from "./options.ts";

export type RolloutStatusOptions = WorkloadOptions &
  Omit<VerdictOptions, "wait"> & {
    /** False looks once. A rollout that is still under way is then `timed-out`. */
    watch?: boolean;
    /** Fail unless this revision is, and stays, the current one. */
    revision?: number;
  };

function watchSpecFor(live: KubeObject, healthRule: HealthRule | undefined): WatchSpec {
  const settings = { ...settingsOf(live), healthRule };
  return { ...watchedObjectOf(live), stored: live, settings, followsNewTemplate: true };
}

function resourceOf(live: KubeObject, health: Health | undefined): ResourceResult {
  return { ...idOf(live), action: "unchanged", state: health?.state ?? "waiting", detail: health?.detail };
}

async function lookOnce(session: Session, { workloads, ruleOf }: Found, options: WaitOptions): Promise<PartialResult> {
  const snapshots = await Promise.all(
    workloads.map((live) => takeSnapshot(session, live, options.health, ruleOf(live))),
  );
  const diagnoses: Promise<Problem>[] = [];
  for (const { live, health, healthRule } of snapshots) {
    const { state, detail, progress, cause, warnings = [] } = health;
    const tracked = watchSpecFor(live, healthRule);
    session.emit({ type: "health", object: idOf(live), state, detail, progress });
    const unfinished: Cause = { ...cause, code: "timeout", message: `its rollout has not finished: ${detail}` };
    const fault = state === "waiting" ? unfinished : state === "failed" ? cause : undefined;
    if (fault) diagnoses.push(diagnose({ stored: live, object: live }, fault, session));
    else
      warnOf(
        session,
        [...warnings, ...(cause ? [cause] : [])].map((warning) => problemOf(tracked, warning)),
      );
  }
  const problems = await Promise.all(diagnoses);
  const outcome =
    problems.length === 0 ? "succeeded" : problems.every(({ code }) => code === "timeout") ? "timed-out" : "failed";
  return { outcome, problems, resources: snapshots.map(({ live, health }) => resourceOf(live, health)) };
}

async function watch(session: Session, { workloads, ruleOf }: Found, waits: WaitOptions): Promise<PartialResult> {
  const tracked = workloads.map((live) => watchSpecFor(live, ruleOf(live)));
  await requirePermissions(
    session,
    tracked.flatMap(({ manifest, type }) => watchPermissions({ object: manifest, type })),
  );
  const watcher = createWatcher(session, waits);
  try {
    await watcher.track(tracked);
    const { outcome, problems } = await watcher.wait(workloads.map(keyOf), { deadline: deadlineFor(session, waits) });
    return { outcome, problems, resources: workloads.map((live) => resourceOf(live, watcher.healthOf(keyOf(live)))) };
  } finally {
    watcher.close();
  }
}

function superseded(live: KubeObject, revision: number): PartialResult {
  const message = `revision ${revision} has been replaced by another`;
  const hint = `See which with: tiderun rollout history ${nameOf(live).toLowerCase()}`;
  return {
    outcome: "failed",
    resources: [resourceOf(live, { state: "failed", detail: message })],
    problems: [{ code: "superseded", ...about(live), message, hint }],
  };
}

/** Ends the watch as soon as the workload gets another template. */
async function watchRevision(
  session: Session,
  live: KubeObject,
  ruleOf: RuleOf,
  revision: number,
  waits: WaitOptions,
): Promise<PartialResult> {
  const over = new AbortController();
  const signal = anyOf(session.signal, over.signal);
  const isReplaced = (seen: KubeObject): boolean => !sameTemplate(templateOf(seen), templateOf(live));
  const check = (seen: KubeObject | undefined): void => {
    if (seen && isReplaced(seen)) over.abort();
  };
  const { namespace, name } = live.metadata;
  const collection = { type: watchedObjectOf(live).type, namespace, fieldSelector: `metadata.name=${name}` };
  // The watcher follows the same object, and reports whatever stops this.
  session.cluster
    .follow(collection, { onList: ([seen]) => check(seen), onChange: check }, signal)
    .catch(() => undefined);
  try {
    const outcome = await watch({ ...session, signal }, { workloads: [live], ruleOf }, waits);
    if (outcome.outcome !== "succeeded") return outcome;
    return isReplaced(await readWorkload(session.cluster, idOf(live), session)) ? superseded(live, revision) : outcome;
  } catch (error) {
    if (!over.signal.aborted || session.signal.aborted) throw error;
    return superseded(live, revision);
  } finally {
    over.abort();
  }
}

/** Waits for the verdict on each workload's rollout, whoever started it. It writes nothing. */
export function rolloutStatus(options: RolloutStatusOptions): Promise<Result> {
  return operate(options, {}, async (session) => {
    const { revision } = options;
    const waits = { ...waitOptionsOf(options), waitForAll: true };
    const { workloads, ruleOf } = await findWorkloads(session, options);
    checkRevision("--revision", revision, workloads);
    const [first] = workloads;
    if (!revision || !first) return (options.watch === false ? lookOnce : watch)(session, { workloads, ruleOf }, waits);

    // A template that was written a moment ago has no number yet.
    const live = await onceObserved(session, first, waits.timeout ?? progressDeadlineOf(first));
    const revisions = await listRevisions(session.cluster, live, session);
    if (!revisionNumbered(live, revisions, revision).current) return superseded(live, revision);
    const outcome =
      options.watch === false
        ? lookOnce(session, { workloads: [live], ruleOf }, waits)
        : watchRevision(session, live, ruleOf, revision, waits);
    return { ...(await outcome), revision };
  });
}
