// What the commands that write share: checks, a small write to each workload, and the verdict on what follows.
import type { Health } from "../../health/types.ts";
import { orRejected, outcomeOfError } from "../../kube/outcome.ts";
import { beforeWrite, now, type WaitOptions } from "../../kube/runtime.ts";
import type { WriteOptions } from "../../kube/types.ts";
import { settingsOf } from "../../model/annotations.ts";
import type { ProblemCode } from "../../model/codes.ts";
import { RELEASE_MARK } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject } from "../../model/object.ts";
import { about, type Problem } from "../../model/problem.ts";
import type { Permission } from "../../model/resource-type.ts";
import type { Outcome as Ending, ResourceResult } from "../../model/result.ts";
import { needs, watchPermissions } from "../../plan/permissions.ts";
import type { WatchSpec } from "../../watch/watch-state.ts";
import { createWatcher, type Verdict, type Watcher } from "../../watch/watcher.ts";
import type { Edit } from "../../workloads/workload.ts";
import { type PartialResult, type Session, warnOf } from "../session.ts";
import { badOption } from "../validate.ts";
import { freeStuckPods, noteOutcome } from "./aftercare.ts";
import { dryRunOutcome } from "./dry-run.ts";
import { requirePermissions, subjectOf } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";

export type Step = {
  live: KubeObject;
  write: (options: WriteOptions) => Promise<Edit>;
  /** What the write would store, for a dry run that does not ask the server. */
  preview: () => Edit | Promise<Edit>;
  detail?: string;
  /** Beyond patching and watching the workload. */
  needs?: Permission[];
  /** How the revision that it leaves is doing. */
  leaves?: { health?: Health; failing?: ProblemCode };
  /**
   * `new`, the default, starts an attempt by changing the spec, and `again` by deleting the failed one's pods. `same`
   * carries an attempt on, so the trouble that it has already had still counts.
   */
  attempt?: "new" | "again" | "same";
};

export type Written = { step: Step; edit: Edit; tracked: WatchSpec; health?: Health };

export type Plan = {
  steps: readonly Step[];
  limits: WaitOptions;
  wait?: boolean;
  /** In place of simply waiting for all of them. */
  follow?: (watcher: Watcher, written: readonly Written[]) => Promise<Verdict>;
};

export type Changed = { outcome: Ending; problems: Problem[]; noRollbackReason?: string; written: Written[] };

function releaseWarning({ live }: Step): Problem[] {
  const release = live.metadata.annotations?.[RELEASE_MARK]?.replace(/^.*\//, "");
  if (release === undefined) return [];
  const message = `it belongs to the release ${release}, whose next deploy wins over anything changed here`;
  const hint = "To make a change last, put it in the manifests.";
  return [{ code: "release-managed", ...about(live), message, hint }];
}

function write({ live, write: send }: Step, options: WriteOptions): Promise<Edit> {
  return orRejected("invalid-manifest", live, send(options));
}

function trackedFor({ live, attempt = "new" }: Step, { object, changed }: Edit, at: number): WatchSpec {
  // The watcher discounts a passed deadline only after a new generation, which a retry does not make.
  const before = attempt === "again" ? { ...live, metadata: { ...live.metadata, generation: 0 } } : live;
  const isOurs = changed && attempt !== "same";
  return {
    ...subjectOf(object),
    stored: object,
    settings: settingsOf(object),
    write: isOurs ? { at, before } : undefined,
  };
}

/** Never rejects once something is written: an error after that is in the outcome. */
export async function carryOut(session: Session, { steps, limits, wait = true, follow }: Plan): Promise<Changed> {
  const watcher = createWatcher(session, limits);
  const written: Written[] = [];
  const noteHealth = (): void => {
    for (const one of written) one.health = watcher.healthOf(keyOf(one.edit.object));
  };
  try {
    // A retry is watched only afterwards, or the pods that it deletes could still fail it.
    if (wait)
      await watcher.startWatching(
        steps.filter(({ attempt }) => attempt !== "again").map(({ live }) => subjectOf(live)),
      );
    for (const step of steps) {
      const at = now();
      const edit = await write(step, { beforeSend: beforeWrite(session) });
      written.push({ step, edit, tracked: trackedFor(step, edit, at) });
      const action = edit.changed ? "updated" : "unchanged";
      session.emit({
        type: "applied",
        object: idOf(step.live),
        action,
        detail: edit.changed ? step.detail : undefined,
      });
      if (edit.changed && step.leaves) await noteOutcome(session, step.live, step.leaves);
    }
    if (!wait) {
      for (const { edit } of written) if (edit.changed) await freeStuckPods(session, edit.object, limits.policy);
      return { outcome: "succeeded", problems: [], written };
    }
    const verdict = await (follow?.(watcher, written) ?? watcher.wait(written.map(({ tracked }) => tracked)));
    noteHealth();
    for (const { edit, health } of written) {
      const failing = health?.state === "failed" && !verdict.noRollbackReason ? health.cause?.code : undefined;
      await noteOutcome(session, edit.object, { health, failing });
    }
    return { ...verdict, written };
  } catch (error) {
    noteHealth();
    const hasWritten = written.some(({ edit }) => edit.changed);
    return { ...outcomeOfError(error, session.signal, hasWritten), written };
  } finally {
    watcher.close();
  }
}

export function resourcesOf({ steps }: Plan, { outcome, written }: Changed): ResourceResult[] {
  return steps.map((step) => {
    const done = written.find((one) => one.step === step);
    const unwatched: Health =
      outcome === "succeeded"
        ? { state: "unverified", detail: "it was not waited for" }
        : { state: "waiting", detail: done ? "it was not judged yet" : "it was not changed" };
    const { state, detail } = done?.health ?? unwatched;
    return { ...idOf(step.live), action: done?.edit.changed ? "updated" : "unchanged", state, detail };
  });
}

function permissionsOf({ live, needs: more = [] }: Step, wait: boolean): Permission[] {
  const { type } = subjectOf(live);
  const watching = wait ? watchPermissions({ object: live, type }) : [];
  return [...needs(["patch"], type, live.metadata.namespace), ...more, ...watching];
}

/** `afterwards` may act on the verdict, and add to the result. */
export async function change(
  session: Session,
  { dryRun = false, wait = true }: RolloutOptions,
  plan: Plan,
  afterwards?: (changed: Changed) => Promise<Partial<RolloutResult>>,
): Promise<PartialResult<RolloutResult>> {
  const { steps } = plan;
  if (![true, false, "server", "client"].includes(dryRun)) throw badOption("--dry-run", dryRun, "server or client");
  const tryOut = (step: Step): Edit | Promise<Edit> =>
    dryRun === "client" ? step.preview() : write(step, { dryRun: true, signal: session.signal });
  warnOf(session, steps.flatMap(releaseWarning));
  if (dryRun) {
    return dryRunOutcome(await Promise.all(steps.map(async (step) => ({ ...step, ...(await tryOut(step)) }))));
  }

  await requirePermissions(
    session,
    steps.flatMap((step) => permissionsOf(step, wait)),
  );
  // One rejected write must not leave the others half done.
  if (steps.length > 1) await Promise.all(steps.map(async (step) => tryOut(step)));
  const changed = await carryOut(session, { ...plan, wait });
  const { outcome, problems } = changed;
  return { outcome, problems, resources: resourcesOf(plan, changed), ...(await afterwards?.(changed)) };
}
