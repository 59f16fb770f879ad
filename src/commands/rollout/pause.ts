import { idOf, type KubeObject, nameOf } from "../../model/object.ts";
import { about, refuseIfAny } from "../../model/problem.ts";
import { isPaused, paused, pauseWorkload, resumed, resumeWorkload } from "../../workloads/pause.ts";
import { listRevisions } from "../../workloads/revisions.ts";
import { operate, type Session } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { change, type Step } from "./change.ts";
import { findWorkloads } from "./find.ts";
import type { RolloutOptions, RolloutResult, WorkloadOptions } from "./options.ts";

export function refusePaused(workloads: readonly KubeObject[], verb: string): void {
  refuseIfAny(
    workloads.filter(isPaused).map((workload) => ({
      code: "workload-paused",
      ...about(workload),
      message: `it is paused, so it cannot be ${verb}`,
      hint: `First run: tiderun rollout resume ${nameOf(workload).toLowerCase()}`,
    })),
  );
}

/** Stops each workload's rollout where it is, and holds back later ones. It touches no running pod. */
export function rolloutPause(options: WorkloadOptions & Pick<RolloutOptions, "dryRun">): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const { cluster } = session;
    const steps = (await findWorkloads(session, options)).map((live): Step => ({
      live,
      write: (write) => pauseWorkload(cluster, idOf(live), write),
      preview: async () => ({ object: await paused(cluster, live, session), changed: !isPaused(live) }),
      detail: "paused",
    }));
    return change(session, { ...options, wait: false }, { steps, limits: waitOptionsOf({}) }, async ({ written }) => ({
      resources: written.map(({ edit }) => ({ ...idOf(edit.object), action: edit.changed ? "updated" : "unchanged" })),
      paused: written.map(({ edit }) => idOf(edit.object)),
    }));
  });
}

async function resumeStep(session: Session, live: KubeObject): Promise<Step> {
  const latest = (await listRevisions(session.cluster, live, session)).at(-1);
  return {
    live,
    write: (write) => resumeWorkload(session.cluster, idOf(live), write),
    preview: () => ({ object: resumed(live), changed: isPaused(live) }),
    detail: "resumed",
    // The template may have been changed during the pause.
    attempt: latest?.current && latest.pods.length > 0 ? "same" : "new",
  };
}

/** Ends each workload's pause, and waits for the verdict on its rollout. */
export function rolloutResume(options: RolloutOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const limits = { ...waitOptionsOf(options), waitForAll: true };
    const workloads = await findWorkloads(session, options);
    const steps = await Promise.all(workloads.map((live) => resumeStep(session, live)));
    return change(session, options, { steps, limits });
  });
}
