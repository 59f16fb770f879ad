// From manifests and what is live to a checked plan. Nothing here writes.
import { checkNeighbours } from "../../engine/cross-object-checks.ts";
import { checkAll } from "../../engine/dry-run.ts";
import { claimOwnersAmong } from "../../engine/read.ts";
import type { KubeObject } from "../../model/object.ts";
import { type Problem, refuseIfAny } from "../../model/problem.ts";
import { type Permission, TYPES } from "../../model/resource-type.ts";
import { decideChanges, isJudged } from "../../plan/changes.ts";
import { deferralTest } from "../../plan/deferral.ts";
import { forbiddenProblems, needs, permissionsFor } from "../../plan/permissions.ts";
import { findRemovals } from "../../plan/removals.ts";
import type { ApplyPolicy, Change, Desired, LiveState, Removal } from "../../plan/types.ts";
import { prepareHandovers, switchesOf } from "../../strategies/blue-green/switches.ts";
import { uniqueBy } from "../../util/data.ts";
import { type Session, warnOf } from "../session.ts";

export type Draft = { changes: Change[]; removals: Removal[]; forgotten: string[] };

export type DraftRequest = {
  desired: readonly Desired[];
  situation: LiveState;
  rules: ApplyPolicy;
  revision: number;
  /** Found earlier, and reported together with those found here. */
  problems?: readonly Problem[];
  /** A namespace that will be created before the plan runs. */
  newNamespace?: string;
  /** Needed besides the plan's own. Absent when the plan will not be run, so that none is needed. */
  permissions?: readonly Permission[];
  /** Excuses a pair of workloads from the check of selectors. */
  mayOverlap?: (a: KubeObject, b: KubeObject) => boolean;
  /** Adjusts the removals before anything is checked against them. */
  reviseRemovals?: (removals: Removal[]) => Removal[];
};

export async function removalsOf(
  session: Session,
  desired: readonly Desired[],
  situation: LiveState,
  rules: ApplyPolicy,
): Promise<Pick<Draft, "removals" | "forgotten">> {
  const wanted = new Set(desired.map(({ key }) => key));
  const unwanted = [...situation.live].flatMap(([key, object]) => (wanted.has(key) ? [] : [object]));
  const [discovery, claimOwners] = await Promise.all([
    session.cluster.discover(session),
    claimOwnersAmong(session, unwanted),
  ]);
  return findRemovals(desired, situation, { discovery, claimOwners }, rules);
}

/** Throws one `Refusal` with every problem. */
export async function draftPlan(session: Session, request: DraftRequest): Promise<Draft> {
  const { desired, situation, rules, revision, newNamespace, permissions, problems: earlier = [] } = request;
  const initial = decideChanges(desired, situation, rules, revision);
  // With part of the input unread, whatever it describes would look unwanted.
  const found =
    earlier.length > 0 ? { removals: [], forgotten: [] } : await removalsOf(session, desired, situation, rules);
  const revised = request.reviseRemovals?.(found.removals) ?? found.removals;
  const decided = prepareHandovers(initial.changes, revised, situation);
  const { removals } = decided;
  decided.problems.unshift(...initial.problems);
  const isIdle =
    !decided.changes.some((change) => change.write || isJudged(change)) && removals.every(({ keep }) => keep);
  if (isIdle) {
    refuseIfAny([...earlier, ...decided.problems]);
    return { changes: decided.changes, removals, forgotten: found.forgotten };
  }

  const handovers = switchesOf(decided.changes, removals);
  const switching = handovers.flatMap(({ to, from }) =>
    from ? needs(["list"], TYPES.EndpointSlice, to.object.metadata.namespace) : [],
  );
  const denied = async (changes: readonly Change[]): Promise<Permission[]> =>
    permissions
      ? session.cluster.denied([...permissions, ...switching, ...permissionsFor(changes, removals, rules)], session)
      : [];
  const mayDefer = deferralTest(
    decided.changes.filter(({ write }) => write),
    newNamespace,
  );
  const [checked, neighbours, deniedAtFirst] = await Promise.all([
    checkAll(session, decided.changes, { rules, changes: decided.changes, removals, mayDefer }),
    checkNeighbours(session, decided.changes, removals, {
      handovers: rules.rollback ? [] : handovers,
      mayOverlap: rules.rollback ? () => true : request.mayOverlap,
    }),
    denied(decided.changes),
  ]);
  const replaced = checked.changes.filter(({ action }) => action === "replaced");
  const missing = [...deniedAtFirst, ...(replaced.length > 0 ? await denied(replaced) : [])];
  const fromDryRuns = uniqueBy(checked.problems, (problem) =>
    problem.code === "namespace-missing" ? problem.message : problem,
  ).filter(({ code }) => code !== "forbidden" || missing.length === 0);
  refuseIfAny([
    ...earlier,
    ...decided.problems,
    ...fromDryRuns,
    ...forbiddenProblems(missing),
    ...(earlier.length > 0 ? [] : neighbours.problems),
  ]);

  warnOf(session, neighbours.warnings);
  const changes = checked.changes.map((change) => {
    const backends = rules.rollback ? undefined : neighbours.backends.get(change.key);
    return backends ? { ...change, backends, differsFromLastGood: true } : change;
  });
  return { changes, removals, forgotten: found.forgotten };
}
