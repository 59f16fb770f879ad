// Gives each workload its checks of traffic, once they are known to work.

import type { Check } from "../../engine/profile.ts";
import type { Session } from "../../kube/runtime.ts";
import type { TrafficCheck } from "../../model/judging.ts";
import { isKind } from "../../model/kinds.ts";
import { PREVIEW_OF } from "../../model/marks.ts";
import type { Key, KubeObject } from "../../model/object.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { formatSelector, selectorOf } from "../../model/selector.ts";
import { isJudged } from "../../plan/changes.ts";
import { isTargetOf } from "../../plan/check-targets.ts";
import { anyPodPatternOf, plainKindAndNameOf, queryValuesOf } from "../../plan/query-values.ts";
import type { Change, LiveState, WorkloadChecks } from "../../plan/types.ts";
import { templateDigestOf } from "../../release/inventory.ts";
import { isVersioned, selectsPodsOf, switchesOf } from "../../strategies/versions/switches.ts";
import { canariesOf, type Canary } from "../../strategies/canary/canaries.ts";

/** Whether the workload may get new pods. The dry run, which would tell for certain, is still under way. */
function mayRoll(change: Change, { inventory }: LiveState): boolean {
  const { key, live, differsFromLastGood } = change;
  return isJudged(change) && (differsFromLastGood || !live || templateDigestOf(live) !== inventory.get(key)?.template);
}

function podsOf(session: Session, workload: KubeObject): Promise<KubeObject[]> {
  const labelSelector = formatSelector(selectorOf(workload) ?? []);
  const { namespace } = workload.metadata;
  return session.cluster.list({ type: TYPES.Pod, namespace, labelSelector, metadataOnly: true }, session);
}

function serviceOf(change: Change, changes: readonly Change[], canary: Canary | undefined): string {
  const selects = ({ toApply }: Change): boolean =>
    isKind(toApply, "Service") && !toApply.metadata.annotations?.[PREVIEW_OF] && selectsPodsOf(toApply, change.toApply);
  return canary?.backends[0]?.service.name ?? changes.find(selects)?.toApply.metadata.name ?? "";
}

/** A query that gives both versions the same answer would find no difference between them, and always pass. */
function blindProblems({ to, routes }: Canary): Problem[] {
  const variables = ["$pods", "$version", ...(routes.length > 0 ? ["$service"] : [])];
  const tellsApart = (query: string): boolean => variables.some((variable) => query.includes(variable));
  return (to.checks?.list ?? [])
    .filter((check) => "requests" in check && !(tellsApart(check.requests) && tellsApart(check.errors)))
    .map(({ name }) => ({
      code: "invalid-check",
      ...locationOf(to),
      message: `the check "${name}" cannot tell the canary's requests from the stable version's`,
      hint: `Use ${variables.join(" or ")} in both of its queries.`,
    }));
}

function unjudgedWarning({ to }: Canary, isSkipped: boolean): Problem {
  const why = isSkipped ? "--skip-checks was given" : "it has no checks";
  const hint = isSkipped
    ? undefined
    : "Give it checks in tiderun.yaml, to catch a version that is ready and answers wrongly.";
  return {
    code: "traffic-not-judged",
    ...locationOf(to),
    message: `its traffic is not judged, because ${why}: only its pods' health decides`,
    hint,
  };
}

export function trafficCheck(skipChecks = false): Check {
  return async (session, { changes, removals }, { input, state, ledger }) => {
    const { checks = [], prometheus } = (!skipChecks && input.judging) || {};
    const switches = switchesOf(changes, removals);
    const canaries = canariesOf(switches, changes);
    const listFor = (change: Change): TrafficCheck[] =>
      checks.filter((check) => isTargetOf(check, change.object, session.namespace));
    const warnings = canaries
      .filter(({ to }) => listFor(to).length === 0)
      .map((canary) => unjudgedWarning(canary, skipChecks));
    const targets = changes.filter((change) => listFor(change).length > 0 && mayRoll(change, state));
    if (targets.length === 0) return { warnings };

    const unsettledSince = await ledger.unsettledSince?.();
    const checksOf = async (change: Change): Promise<[Key, WorkloadChecks]> => {
      const { others = [], from = others[0] } = switches.find(({ to }) => to === change) ?? {};
      const old = from?.live ?? (isVersioned(change.toApply) ? undefined : change.live);
      const service = serviceOf(
        change,
        changes,
        canaries.find(({ to }) => to === change),
      );
      const own = { list: listFor(change), prometheus, service };
      if (!old) return [change.key, own];
      const running = queryValuesOf(
        old,
        (await podsOf(session, old)).filter((pod) => !pod.metadata.deletionTimestamp),
        service,
      );
      // The pods of an attempt that failed or never finished are no stable version, and nor are the minutes that it ran for.
      const values = unsettledSince === undefined ? running : { ...running, pods: anyPodPatternOf(old) };
      return [change.key, { ...own, running, before: { values, until: unsettledSince ?? session.clock.now() } }];
    };
    const found = new Map(await Promise.all(targets.map(checksOf)));
    const annotate = (change: Change): Change =>
      found.has(change.key) ? { ...change, checks: found.get(change.key) } : change;
    const trials = targets.map(annotate).flatMap(({ toApply, checks: own }) =>
      (own?.list ?? []).map((check) => ({
        check,
        object: plainKindAndNameOf(toApply),
        running: own?.running ?? queryValuesOf(toApply, [], own?.service ?? ""),
      })),
    );
    const { preflight } = await import("../../metrics/preflight.ts");
    const blind = canaries.flatMap((canary) => blindProblems({ ...canary, to: annotate(canary.to) }));
    return { problems: [...blind, ...(await preflight(session, prometheus, trials))], warnings, annotate };
  };
}
