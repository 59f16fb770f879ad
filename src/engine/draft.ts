// Works out what to write and what to remove.

import type { Session } from "../kube/runtime.ts";
import type { Problem } from "../model/problem.ts";
import { decideChanges } from "../plan/changes.ts";
import { orderPlan } from "../plan/order.ts";
import { findRemovals } from "../plan/removals.ts";
import { type Changes, holdProblems } from "../plan/strategy.ts";
import { planTaskRun, runsEveryDeploy } from "../plan/tasks.ts";
import { type Change, type Desired, type Draft, keysOf, type LiveState, type Plan } from "../plan/types.ts";
import type { Attempt, Proposal } from "../release/ledger.ts";
import { claimOwnersAmong } from "./claim-owners.ts";
import type { DesiredState, Profile } from "./profile.ts";

/** A draft that has not been checked yet, and what is wrong so far. */
export type Drafted = Draft & { inputProblems: Problem[]; problems: Problem[] };

/** The recorded objects that are no longer wanted, each with any reason to keep it. */
export async function removalsFor(
  session: Session,
  desired: readonly Desired[],
  state: LiveState,
  { keep, policy }: Pick<Profile, "keep" | "policy">,
): Promise<Pick<Draft, "removals" | "forgotten">> {
  const wanted = new Set(keysOf(desired));
  const unwanted = [...state.live].flatMap(([key, object]) => (wanted.has(key) ? [] : [object]));
  const [discovery, claimOwners] = await Promise.all([
    session.cluster.discover(session),
    claimOwnersAmong(session, unwanted),
  ]);
  return findRemovals(desired, state, { discovery, claimOwners, keep }, policy);
}

export async function draftChanges(
  session: Session,
  wanted: DesiredState,
  state: LiveState,
  profile: Profile,
): Promise<Drafted> {
  const { desired, problems: inputProblems } = wanted;
  const { ledger, policy } = profile;
  const { changes, problems } = decideChanges(desired, state, policy, await ledger.deployIds?.(desired));
  // With part of the input unread, whatever it describes would look unwanted.
  const isWhole = inputProblems.length === 0 || policy.keepsGoing === true;
  const { removals, forgotten } = isWhole
    ? await removalsFor(session, desired, state, profile)
    : { removals: [], forgotten: [] };

  let planned: Changes = { changes, removals };
  for (const revise of profile.revisers) {
    const revised = await revise(session, planned, state, policy);
    problems.push(...(revised.problems ?? []));
    planned = revised;
  }
  for (const { adjust } of profile.strategies) {
    const adjusted = adjust?.(planned, state, policy);
    problems.push(...(adjusted?.problems ?? []));
    planned = adjusted ?? planned;
  }
  if (isWhole) problems.push(...holdProblems(profile.strategies, planned, policy));
  return { changes: planned.changes, removals: planned.removals, forgotten, skipped: [], inputProblems, problems };
}

/** Puts a checked draft in order, and has the ledger say which revision it is. */
export async function schedule(
  draft: Draft,
  known: Omit<Proposal, keyof Changes>,
  { ledger, split, order, strategies, policy, waits }: Profile,
): Promise<{ plan: Plan; attempt: Attempt }> {
  const { state } = known;
  const parts = split?.(draft, state) ?? [{ name: "", changes: draft.changes, removals: draft.removals }];
  const attempt = await ledger.attempt({
    ...known,
    changes: parts.flatMap(({ changes }) => changes),
    removals: parts.flatMap(({ removals }) => removals),
  });
  const { deployId } = attempt;
  // Only now is it certain whether this is a new revision, and so whether the tasks of every deploy run.
  const replanned = (change: Change): Change =>
    deployId !== undefined && change.taskRunId && runsEveryDeploy(change)
      ? planTaskRun(change, state, deployId)
      : change;
  const final = parts.map((part) => ({ ...part, changes: part.changes.map(replanned) }));
  return { plan: orderPlan(draft, final, { order, strategies, policy, timeout: waits.timeout }), attempt };
}
