// Gives the input's manifests their place in this cluster, and runs the profile's transforms on them.

import { setImmediate as nextTurn } from "node:timers/promises";
import { randomInt } from "node:crypto";
import { healthRuleFor } from "../health/rules.ts";
import { type Session, warnOf } from "../kube/runtime.ts";
import { resolveManifests } from "../plan/resolve.ts";
import type { Desired, LiveState } from "../plan/types.ts";
import type { DesiredState, Input, Profile, Transform, Transformed } from "./profile.ts";

/** Without vowels, as the server's own are, so that no name spells a word. */
const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789";

function nameSuffix(): string {
  return Array.from({ length: 5 }, () => SUFFIX_LETTERS[randomInt(SUFFIX_LETTERS.length)]).join("");
}

/** Gives each manifest its type, its namespace and, where it has only a `generateName`, its name. */
export async function resolveInCluster(
  session: Session,
  { manifests, problems = [], isChecked }: Input,
): Promise<DesiredState> {
  const resolved = resolveManifests(manifests, await session.cluster.discover(session), session.namespace, nameSuffix);
  if (!isChecked) warnOf(session, resolved.warnings);
  const own = resolved.problems.filter(({ code }) => !isChecked || code === "unknown-kind");
  return { desired: resolved.desired, problems: [...problems, ...own] };
}

async function through(
  wanted: DesiredState,
  transforms: readonly Transform[],
  apply: (transform: Transform, desired: Desired[]) => Transformed | Promise<Transformed> | undefined,
): Promise<DesiredState> {
  let { desired, problems } = wanted;
  for (const one of transforms) {
    const result = await apply(one, desired);
    desired = result?.desired ?? desired;
    problems = [...problems, ...(result?.problems ?? [])];
  }
  return { desired, problems };
}

export async function resolveInput(
  session: Session,
  input: Input,
  { transforms, ledger }: Profile,
): Promise<DesiredState> {
  return through(await (input.resolved ?? resolveInCluster(session, input)), transforms, (one, desired) =>
    one.beforeRead?.(desired, ledger, session),
  );
}

/** Uses the wait for the live state, in which a large release would otherwise leave the processor idle. */
export async function workAhead(
  { redactor }: Session,
  { desired }: DesiredState,
  { transforms }: Profile,
): Promise<void> {
  // The requests leave the process at the end of the first turn.
  await nextTurn();
  await nextTurn();
  for (const { whileReading } of transforms) whileReading?.(desired);
  redactor.prepare();
}

/** Adds the user's health rule to the settings. That follows the transforms, which make new settings for what they rewrite. */
function withHealthRule(one: Desired, { healthRules }: LiveState): Desired {
  const healthRule = healthRuleFor(one.object, healthRules);
  return healthRule ? { ...one, settings: { ...one.settings, healthRule } } : one;
}

export async function transform(
  session: Session,
  wanted: DesiredState,
  state: LiveState,
  { transforms }: Profile,
): Promise<DesiredState> {
  const result = await through(wanted, transforms, (one, desired) => one.afterRead?.(desired, state, session));
  return { ...result, desired: result.desired.map((one) => withHealthRule(one, state)) };
}
