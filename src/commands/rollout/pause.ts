import { ifAllowed } from "../../kube/api-error.ts";
import type { Session } from "../../kube/runtime.ts";
import type { HealthRule } from "../../model/judging.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { about, refuseIfAny } from "../../model/problem.ts";
import { isPaused } from "../../workloads/pause.ts";
import { listRevisions } from "../../workloads/revisions.ts";
import { operate } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { type Patching, patchWorkloads } from "./change.ts";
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
    const { workloads } = await findWorkloads(session, options);
    const patches = workloads.map((live): Patching => ({
      live,
      patch: { type: "pause" },
      reason: "paused",
    }));
    const result = await patchWorkloads(session, { ...options, wait: false }, patches, waitOptionsOf({}));
    if (options.dryRun) return result;
    // A pause has no verdict, so the workloads have no state.
    const done = (result.resources ?? []).filter(
      ({ action }) => result.outcome === "succeeded" || action === "updated",
    );
    const resources = done.map(({ state: _state, detail: _detail, ...resource }) => resource);
    return { ...result, resources, paused: resources.map(({ action: _action, ...id }) => id) };
  });
}

async function resuming(session: Session, live: KubeObject, healthRule?: HealthRule): Promise<Patching> {
  // Only the verdict needs the revisions, and the rights to give one are checked later.
  const latest = (await ifAllowed(listRevisions(session.cluster, live, session)))?.at(-1);
  return {
    live,
    healthRule,
    patch: { type: "resume" },
    reason: "resumed",
    // The template may have been changed during the pause.
    rollout: latest?.current && latest.pods.length > 0 ? "same" : "new",
  };
}

/** Ends each workload's pause, and waits for the verdict on its rollout. */
export function rolloutResume(options: RolloutOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const waits = { ...waitOptionsOf(options), waitForAll: true };
    const { workloads, ruleOf } = await findWorkloads(session, options);
    const patches = await Promise.all(workloads.map((live) => resuming(session, live, ruleOf(live))));
    return patchWorkloads(session, options, patches, waits);
  });
}
