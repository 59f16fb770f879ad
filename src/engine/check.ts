// Checks a draft before anything is written: the server's dry runs, the account's rights and the profile's own checks.

import { type Session, warnOf } from "../kube/runtime.ts";
import { isAbout, type Problem, refuseIfAny } from "../model/problem.ts";
import type { Permission } from "../model/resource-type.ts";
import { isJudged, refused } from "../plan/changes.ts";
import { deferralTest } from "../plan/deferral.ts";
import { forbiddenProblems, permissionsFor } from "../plan/permissions.ts";
import type { Changes } from "../plan/strategy.ts";
import type { ApplyPolicy, Change, Draft, LiveState } from "../plan/types.ts";
import { uniqueBy } from "../util/data.ts";
import { outsidersOf } from "./checks/outsiders.ts";
import type { Drafted } from "./draft.ts";
import { dryRunAll } from "./dry-run.ts";
import type { Input, Profile } from "./profile.ts";

export type CheckContext = { input: Input; state: LiveState; profile: Profile; willRun: boolean };

/** What the account needs. Where a refusal stops no other object, the rights to write each are left to its dry run. */
function permissionsNeeded(planned: Changes, { ledger, strategies, policy }: Profile): Permission[] {
  if (!ledger.permissions) return [];
  const own = permissionsFor(planned.changes, planned.removals, policy);
  return [
    ...ledger.permissions,
    ...strategies.flatMap(({ permissions }) => permissions?.(planned) ?? []),
    ...own.filter(({ verb }) => !policy.keepsGoing || ["get", "list", "watch"].includes(verb)),
  ];
}

/** Refuses with every problem, or under `keepsGoing` leaves out the objects that they are about. */
function settle({ changes, removals, forgotten }: Draft, problems: Problem[], policy: ApplyPolicy): Draft {
  if (!policy.keepsGoing) refuseIfAny(problems);
  const withoutRefused = (change: Change): Change => {
    const refusal = problems.find((problem) => isAbout(problem, change.object));
    return refusal ? refused(change, refusal) : change;
  };
  return { changes: changes.map(withoutRefused), removals, forgotten, skipped: problems };
}

export async function checkDraft(session: Session, draft: Drafted, context: CheckContext): Promise<Draft> {
  const { input, state, profile, willRun } = context;
  const { policy, ledger } = profile;
  const { changes, removals, inputProblems } = draft;
  const known = [...inputProblems, ...draft.problems];
  const isIdle = !changes.some((change) => change.write || isJudged(change)) && removals.every(({ keep }) => keep);
  if (isIdle) return settle(draft, known, policy);

  const denied = async (planned: Changes): Promise<Permission[]> => {
    const needed = willRun ? permissionsNeeded(planned, profile) : [];
    return needed.length > 0 ? session.cluster.denied(needed, session) : [];
  };
  const mayDefer = deferralTest(
    changes.filter(({ write }) => write),
    input.namespaceIs === "coming" ? session.namespace : undefined,
  );
  const outsiders = outsidersOf(session, draft);
  const [dryRun, results, deniedAtFirst] = await Promise.all([
    dryRunAll(session, changes, { policy, changes, removals, mayDefer }),
    Promise.all(
      profile.checks.map(async (check) => check(session, draft, { state, policy, outsiders, input, ledger })),
    ),
    denied(draft),
  ]);
  const replaced = dryRun.changes.filter(({ action }) => action === "replaced");
  const missing = [...deniedAtFirst, ...(replaced.length > 0 ? await denied({ changes: replaced, removals: [] }) : [])];

  const rejections = uniqueBy(dryRun.problems, (problem) =>
    problem.code === "namespace-missing" ? problem.message : problem,
  );
  // A check of part of the input would mislead.
  const trusted = inputProblems.length > 0 ? [] : results;
  const causes = trusted.flatMap((result) => result.causes ?? []);
  const isExplained = ({ object, namespace }: Problem): boolean =>
    causes.some((cause) => cause.object === object && cause.namespace === namespace);
  const problems = [
    ...known,
    ...rejections.filter((one) => !isExplained(one) && (one.code !== "forbidden" || missing.length === 0)),
    ...forbiddenProblems(missing),
    ...causes,
    ...trusted.flatMap((result) => result.problems ?? []),
  ];
  if (missing.length > 0) refuseIfAny(problems);
  const annotated = dryRun.changes.map((change) =>
    results.reduce((one, { annotate }) => annotate?.(one) ?? one, change),
  );
  const checked = settle({ ...draft, changes: annotated }, problems, policy);

  warnOf(
    session,
    results.flatMap(({ warnings = [] }) => warnings),
  );
  const doubts = policy.yes ? [] : results.flatMap((result) => result.doubts ?? []);
  if (willRun) refuseIfAny(doubts);
  warnOf(session, doubts);
  return checked;
}
