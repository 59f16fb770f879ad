// `deploy` and `promote` in several environments: all are checked first, and then each has its turn.
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import type { EnvironmentResult } from "../../model/environments.ts";
import { misuse, type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import type { Batch } from "../../model/record.ts";
import type { Result } from "../../model/result.ts";
import { followersOf } from "../../plan/waves.ts";
import { batchFor, isStillDue, settledAt, untriedImage } from "../../release/batches.ts";
import { deploy } from "../deploy.ts";
import type { DeployOptions, PromoteOptions } from "../options.ts";
import { promote } from "../promote.ts";
import { takeBack } from "./back.ts";
import { environmentResultOf, type Endings, type Group, orFault, runInOrder } from "./group.ts";
import type { Checked, Member } from "./member.ts";
import { samePlaceProblem } from "./select.ts";

/** An operation that has passed its first check, and waits with its input and its connection. */
type Waiting = { checked: Checked; go: (batch?: Batch) => Promise<Result>; callOff: () => Promise<Result> };

type Operation = (name: string, part: Partial<Member>) => Promise<Result>;

/** Resolves when the operation waits for its turn, or has ended before that. */
function begin(name: string, operation: Operation): Promise<Waiting | Result> {
  return new Promise((resolve) => {
    const awaitTurn: Member["awaitTurn"] = (checked) =>
      new Promise((allow, forbid) =>
        resolve({
          checked,
          go: (batch) => (allow(batch), ended),
          callOff: () => (forbid(new Refusal()), ended),
        }),
      );
    const ended = orFault(operation(name, { awaitTurn }));
    void ended.then(resolve);
  });
}

/** The environments that lead to one release, whatever their contexts and URLs are called. */
export function samePlaceProblems(all: ReadonlyMap<string, Checked>): Problem[] {
  const entries = [...all];
  const isSame = (a: Checked, b: Checked): boolean => {
    const common = [...a.marks.keys()].find((source) => b.marks.has(source));
    return a.release === b.release && common !== undefined && a.marks.get(common) === b.marks.get(common);
  };
  return entries.flatMap(([name, checked], index) => {
    const twin = entries.slice(0, index).find(([, other]) => isSame(checked, other));
    return twin ? [samePlaceProblem(twin[0], name)] : [];
  });
}

type Turns = (waiting: ReadonlyMap<string, Waiting>) => Promise<Endings>;

/** Checks every environment, and gives them to `turns` only if all pass. */
async function checkingFirst(group: Group, operation: Operation, turns: Turns): Promise<Endings> {
  const waiting = new Map<string, Waiting>();
  const check = async (name: string): Promise<Waiting | Result> => {
    group.report(name, "checking");
    const begun = await begin(name, operation);
    group.report(name, "checked" in begun ? "waiting" : "failed");
    return begun;
  };
  const all = await group.whileLoading(() =>
    pLimit(group.limit).map(group.names, async (name) => [name, await check(name)] as const),
  );
  for (const [name, begun] of all) if ("checked" in begun) waiting.set(name, begun);
  try {
    const failed = group.names.filter((name) => !waiting.has(name));
    const problems = samePlaceProblems(new Map([...waiting].map(([name, { checked }]) => [name, checked])));
    if (failed.length === 0 && problems.length === 0) return await turns(waiting);
    const reason = group.signal?.aborted
      ? "the command was interrupted"
      : failed.length > 0
        ? `${failed.join(", ")} did not pass the first check`
        : "the command was refused";
    const environments = all.map(([environment, begun]): EnvironmentResult =>
      "checked" in begun ? { environment, state: "not-started", reason } : environmentResultOf(environment, begun),
    );
    for (const name of waiting.keys()) group.report(name, "not-started", reason);
    return { environments, problems };
  } finally {
    await Promise.all([...waiting.values()].map(({ callOff }) => callOff()));
  }
}

function refuseUnverified({ order }: Group, { wait }: { wait?: boolean }): void {
  const [follower, [earlier] = []] = [...order].find(([, before]) => before.length > 0) ?? [];
  if (wait === false && follower !== undefined)
    throw misuse(
      `--no-wait verifies nothing, and ${follower} may start only once ${earlier} has passed`,
      "Leave the flag out, or name only environments of one wave.",
    );
}

async function takeTurn(
  group: Group<{ skipChecks?: boolean }>,
  name: string,
  { checked, go }: Waiting,
  batch?: Batch,
): Promise<EnvironmentResult> {
  group.report(name, "running");
  const result = await go(batch);
  const ending = environmentResultOf(name, result);
  if (ending.state === "failed") return ending;
  const changed = !result.reused && (result.revision ?? 0) > settledAt(checked.revisions);
  const isUnproven = ending.state === "succeeded" && result.unproven && !group.optionsFor(name).skipChecks;
  return { ...ending, ...(isUnproven && { state: "unproven" }), changed };
}

/** The environments that stopped others for want of evidence. Nobody asked for that, so the command has failed. */
function unprovenProblems(group: Group, environments: readonly EnvironmentResult[]): Problem[] {
  const stopped = new Set(
    environments.flatMap(({ environment, state }) => (state === "not-started" ? [environment] : [])),
  );
  return environments.flatMap(({ environment, state }) => {
    const followers = followersOf(group.order, environment).filter((name) => stopped.has(name));
    if (state !== "unproven" || followers.length === 0) return [];
    return {
      code: "no-evidence",
      environment,
      message: `what ${environment} runs has not passed a watch period with evidence, so these were not started: ${followers.join(", ")}`,
      hint: "Running this again does not watch it again. Judge it yourself and name only the others, or deploy new pods to it.",
    };
  });
}

export async function deployInWaves(
  group: Group<DeployOptions>,
  options: Partial<DeployOptions> & { rollbackEnvs?: boolean },
): Promise<Endings> {
  refuseUnverified(group, options);
  const operation: Operation = (name, part) => deploy(group.optionsFor(name, part));
  const endings = await checkingFirst(group, operation, async (waiting) => {
    const all = [...waiting].map(([name, { checked }]) => ({ name, ...checked }));
    const batch = batchFor(
      new Map(all.flatMap(({ name, isDue, revisions }) => (isDue ? [[name, revisions]] : []))),
      all.flatMap(({ isDue, revisions }) => (isDue ? [] : [revisions])),
      { id: randomUUID(), images: options.images },
    );
    const environments = await runInOrder(group, { order: group.order, needsSuccess: true }, (name) =>
      takeTurn(group, name, waiting.get(name) as Waiting, batch),
    );
    return { environments, problems: unprovenProblems(group, environments) };
  });
  const hasFailed = endings.environments.some(({ state }) => state === "failed");
  if (!options.rollbackEnvs || !hasFailed || group.signal?.aborted) return endings;
  return { ...endings, environments: await takeBack(group, endings.environments) };
}

/** How an environment with nothing to promote stands. Its followers go on only if its latest deploy has passed. */
function idleEnding(environment: string, { revisions }: Checked, skipChecks = false): EnvironmentResult {
  const latest = revisions.at(-1);
  if (latest?.outcome !== "succeeded" || latest.restores !== undefined || latest.unjudged)
    return { environment, state: "not-started", reason: "it has nothing to promote, and no latest deploy that passed" };
  return {
    environment,
    state: latest.unproven && !skipChecks ? "unproven" : "skipped",
    reason: "it has nothing to promote",
  };
}

/** The environments that were waiting for those which are now promoted. */
function remainingAfter(group: Group, waiting: ReadonlyMap<string, Waiting>): Endings["remaining"] {
  const held = [...waiting].filter(([, { checked }]) => checked.isDue);
  const batches = held.map(([name, { checked }]) => ({ name, batch: checked.revisions.at(-1)?.batch }));
  const isRemaining = (name: string, { isDue, revisions }: Checked): boolean =>
    !isDue &&
    batches.some(
      ({ name: earlier, batch }) =>
        group.order.get(name)?.includes(earlier) &&
        (!batch || !(name in batch.from) || isStillDue(batch, name, revisions)),
    );
  const environments = [...waiting].flatMap(([name, { checked }]) => (isRemaining(name, checked) ? [name] : []));
  return environments.length > 0 ? { environments, images: batches[0]?.batch?.images } : undefined;
}

/** The held environments whose version an environment before them has not tried. */
function untriedProblems(group: Group, waiting: ReadonlyMap<string, Waiting>): Problem[] {
  const historyOf = (name: string): Checked["revisions"] => waiting.get(name)?.checked.revisions ?? [];
  const held = group.names.filter((name) => waiting.get(name)?.checked.isDue);
  return held.flatMap((environment) =>
    (group.order.get(environment) ?? []).flatMap((earlier): Problem[] => {
      const image = untriedImage(historyOf(environment), historyOf(earlier));
      const message = `it holds the image ${image}, which ${earlier} has not run`;
      return image ? [{ code: "not-promoted", environment, message, hint: promoteAloneHint(group, environment) }] : [];
    }),
  );
}

function promoteAloneHint(group: Group, environment: string): string {
  return `To promote it all the same, run: tiderun promote ${group.optionsFor(environment).release} --env ${environment}`;
}

export function promoteInWaves(group: Group<PromoteOptions>, options: Partial<PromoteOptions>): Promise<Endings> {
  refuseUnverified(group, options);
  const operation: Operation = (name, part) => promote(group.optionsFor(name, part));
  return checkingFirst(group, operation, async (waiting) => {
    if (![...waiting.values()].some(({ checked }) => checked.isDue)) {
      const hint = "A deploy is held by --no-promote, or by a canary's hold step.";
      throw new Refusal({ code: "not-held", message: "no environment has a held deploy to promote", hint });
    }
    refuseIfAny(untriedProblems(group, waiting));
    const environments = await runInOrder(group, { order: group.order, needsSuccess: true }, async (name) => {
      const own = waiting.get(name) as Waiting;
      return own.checked.isDue ? takeTurn(group, name, own) : idleEnding(name, own.checked, options.skipChecks);
    });
    const isStuck = ({ environment, state }: EnvironmentResult): boolean =>
      state === "not-started" && waiting.get(environment)?.checked.isDue === true;
    const problems = unprovenProblems(group, environments);
    const isExplained = problems.length > 0 || environments.some(({ state }) => state === "held" || state === "failed");
    if (!isExplained && !group.signal?.aborted)
      for (const { environment } of environments.filter(isStuck))
        problems.push({
          code: "not-promoted",
          environment,
          message: "it is held, and the latest deploy of an environment before it has not passed",
          hint: promoteAloneHint(group, environment),
        });
    return { environments, problems, remaining: remainingAfter(group, waiting) };
  });
}
