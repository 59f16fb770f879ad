import { isKind } from "../../model/kinds.ts";
import { nameOf } from "../../model/object.ts";
import { about, type Problem, refuseIfAny } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import type { Retry } from "../../model/workload-patch.ts";
import { needs } from "../../plan/permissions.ts";
import { takeSnapshot, type WorkloadSnapshot } from "../../watch/snapshot.ts";
import { planRetry } from "../../workloads/retry.ts";
import { operate } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { type Patching, patchWorkloads } from "./change.ts";
import { findWorkloads } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";
import { refusePaused } from "./pause.ts";

/** An earlier command may have seen it fail by a limit, such as `--timeout`, that leaves no other trace. */
function objectionTo({ live, health, failing, current }: WorkloadSnapshot): Problem[] {
  if (failing || (health.state === "waiting" && current?.failure)) return [];
  const target = nameOf(live).toLowerCase();
  const hint =
    health.state === "waiting"
      ? `Wait for its verdict with: tiderun rollout status ${target}`
      : `To replace its pods anyway, run: tiderun rollout restart ${target}`;
  return [{ code: "not-failed", ...about(live), message: `its rollout has not failed: ${health.detail}`, hint }];
}

function describe(retry: Retry, namespace: string | undefined): Pick<Patching, "reason" | "needs"> {
  if (retry.by === "pods") {
    const reason = `retried by replacing ${retry.pods.map(nameOf).join(", ")}`;
    return { reason, needs: needs(["delete"], TYPES.Pod, namespace) };
  }
  const verb = retry.by === "wake" ? "patch" : "delete";
  return {
    reason: retry.by === "wake" ? "retried by waking its controller" : `retried by replacing ${nameOf(retry.owner)}`,
    needs: isKind(retry.owner, "ReplicaSet.apps") ? needs([verb], TYPES.ReplicaSet, namespace) : [],
  };
}

function retrying({ live, revisions, healthRule }: WorkloadSnapshot): Patching {
  const retry = planRetry(live, revisions);
  return {
    live,
    healthRule,
    patch: { type: "retry", retry },
    rollout: "again",
    ...describe(retry, live.metadata.namespace),
  };
}

/** Gives each failed rollout a new attempt under the same revision, and waits for the verdict. Ready pods stay. */
export function rolloutRetry(options: RolloutOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const waits = { ...waitOptionsOf(options), waitForAll: true };
    const { workloads, ruleOf } = await findWorkloads(session, options);
    refusePaused(workloads, "retried");
    const snapshots = await Promise.all(
      workloads.map((live) => takeSnapshot(session, live, waits.health, ruleOf(live))),
    );
    refuseIfAny(snapshots.flatMap(objectionTo));
    return patchWorkloads(session, options, snapshots.map(retrying), waits);
  });
}
