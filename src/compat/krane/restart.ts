import type { RolloutResult } from "../../commands/rollout/options.ts";
import { restartAll } from "../../commands/rollout/restart.ts";
import { operate } from "../../commands/session.ts";
import type { Session } from "../../kube/runtime.ts";
import { isKind } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { Refusal } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import { readReleasesBehind } from "../../release/behind.ts";
import { textAt } from "../../util/data.ts";
import { resolveTargets } from "../../workloads/targets.ts";
import { WORKLOAD_TYPES } from "../../workloads/workload.ts";
import { type Labels, selectorText } from "./checks.ts";
import { type KraneOptions, requireNamespace } from "./options.ts";

export type KraneRestartOptions = KraneOptions & {
  /** As `deployment/web`. With none, the annotated workloads are restarted. */
  targets: readonly string[];
  selector?: Labels;
};

const RESTARTABLE = "shipit.shopify.io/restart";

async function annotatedWorkloads(session: Session, selector: Labels): Promise<KubeObject[]> {
  const { cluster, namespace } = session;
  const labelSelector = selectorText(selector) || undefined;
  const lists = await Promise.all(
    WORKLOAD_TYPES.map((type) => cluster.list({ type, namespace, labelSelector }, session)),
  );
  const workloads = lists.flat().filter(({ metadata }) => metadata.annotations?.[RESTARTABLE] !== undefined);
  if (workloads.length > 0) return workloads;
  throw new Refusal({
    code: "workload-not-found",
    message: `No workload in ${namespace}${labelSelector ? ` that matches ${labelSelector}` : ""} has the annotation ${RESTARTABLE}`,
    hint: "Annotate some, or name them with --deployments, --statefulsets or --daemonsets.",
  });
}

export function kraneRestart(options: KraneRestartOptions): Promise<Result> {
  const { targets, selector = {} } = options;
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    await requireNamespace(session);
    const workloads =
      targets.length > 0
        ? await resolveTargets(session.cluster, { words: targets }, session, session)
        : await annotatedWorkloads(session, selector);
    // krane replaces these pods even when it verifies nothing, and to replace them one at a time is to wait for them.
    const mustWait = workloads.some(
      (one) => isKind(one, "StatefulSet.apps") && textAt(one, "spec", "updateStrategy", "type") === "OnDelete",
    );
    const found = { workloads, ruleOf: await readReleasesBehind(session, workloads) };
    session.emit({ type: "stage", name: "restart" });
    return restartAll(session, found, { ...options, selector: undefined, wait: mustWait || options.wait });
  });
}
