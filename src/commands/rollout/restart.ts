import { type Session, warnOf } from "../../kube/runtime.ts";
import type { KubeObject } from "../../model/object.ts";
import { about, type Problem } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { needs } from "../../plan/permissions.ts";
import { textAt } from "../../util/data.ts";
import { restartStampFor } from "../../workloads/template.ts";
import { operate, type PartialResult } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { type Patching, patchWorkloads } from "./change.ts";
import { findWorkloads, type Found } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";
import { refusePaused } from "./pause.ts";

export type RolloutRestartOptions = RolloutOptions & {
  /** The field manager to write as, in place of `tiderun-edit`. */
  fieldManager?: string;
};

const isOnDelete = (workload: KubeObject): boolean => textAt(workload, "spec", "updateStrategy", "type") === "OnDelete";

function notRestarted(workload: KubeObject): Problem {
  const message = "its strategy is OnDelete, so with --no-wait none of its pods is replaced";
  return { code: "not-rolled-out", ...about(workload), message, hint: "Run this again without --no-wait." };
}

export function restartAll(
  session: Session,
  { workloads, ruleOf }: Found,
  options: RolloutRestartOptions,
): Promise<PartialResult<RolloutResult>> {
  const waits = { ...waitOptionsOf(options), waitForAll: true };
  const isWaitedFor = options.wait !== false;
  refusePaused(workloads, "restarted");
  if (!isWaitedFor) warnOf(session, workloads.filter(isOnDelete).map(notRestarted));
  const patches = workloads.map((live): Patching => {
    const replacesPods = isWaitedFor && isOnDelete(live);
    return {
      live,
      healthRule: ruleOf(live),
      patch: { type: "restart", stamp: restartStampFor(live, session.clock.now()), manager: options.fieldManager },
      reason: "restarted",
      replacesPods,
      needs: replacesPods ? needs(["delete"], TYPES.Pod, live.metadata.namespace) : [],
    };
  });
  return patchWorkloads(session, options, patches, waits);
}

/** Replaces each workload's pods by a rolling update, and waits for the verdict. */
export function rolloutRestart(options: RolloutRestartOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) =>
    restartAll(session, await findWorkloads(session, options), options),
  );
}
