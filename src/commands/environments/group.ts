// The environments of one command: what they share, and the loop that runs them in order.
import { createCredentialCache } from "../../kube/credential-cache.ts";
import type {
  EnvironmentResult,
  EnvironmentsResult,
  EnvironmentStage,
  EnvironmentState,
} from "../../model/environments.ts";
import type { Emit, TiderunEvent } from "../../model/events.ts";
import { faultProblem, type Problem } from "../../model/problem.ts";
import { createRedactor, redactProse } from "../../model/redact.ts";
import type { Result } from "../../model/result.ts";
import { nextMoves, type Order, type Standing, unordered } from "../../plan/waves.ts";
import { MEMBER, type Member } from "./member.ts";
import type { EnvironmentOptions, Selection } from "./select.ts";

export type Group<Options = unknown> = {
  names: string[];
  order: Order;
  limit: number;
  signal?: AbortSignal;
  /** The options of one environment's operation. */
  optionsFor: (name: string, part?: Partial<Member>) => EnvironmentOptions & Options;
  report: (name: string, state: EnvironmentStage | EnvironmentState, reason?: string) => void;
  /** Whether the environment has met a failure, even if it is still rolling back. */
  isFailing: (name: string) => boolean;
  /** Keeps warnings back while this runs. Until every environment's input is read, not all Secrets are known. */
  whileLoading: <T>(load: () => Promise<T>) => Promise<T>;
  masked: <T>(value: T) => T;
};

export function groupOf<Options>(
  { order, places }: Selection,
  { limit, signal, onEvent }: { limit: number; signal?: AbortSignal; onEvent?: Emit },
): Group<Options> {
  const shared = { redactor: createRedactor(), snapshot: new Map() };
  const credentialCache = createCredentialCache();
  const failing = new Set<string>();
  let keptBack: TiderunEvent[] | undefined;
  const masked = <T>(value: T): T => redactProse(value, shared.redactor.text);

  function emit(event: TiderunEvent): void {
    if (event.type === "problem" || event.type === "rolling-back") failing.add(event.environment ?? "");
    if (event.type === "warning" && keptBack) keptBack.push(event);
    // The command as a whole has the one `finished` event.
    else if (event.type !== "finished") onEvent?.(masked(event));
  }

  return {
    names: [...order.keys()],
    order,
    limit,
    signal,
    optionsFor(name, part) {
      const own = places.find(({ environment }) => environment === name) as EnvironmentOptions & Options;
      return { credentialCache, ...own, onEvent: emit, [MEMBER]: { ...shared, ...part } };
    },
    report: (environment, state, reason) =>
      emit({ type: "environment", environment, state, ...(reason && { reason }) }),
    isFailing: (name) => failing.has(name),
    async whileLoading(load) {
      const warnings = (keptBack = []);
      try {
        return await load();
      } finally {
        keptBack = undefined;
        for (const warning of warnings) emit(warning);
      }
    },
    masked,
  };
}

/** Turns a fault of our own into an environment's result, so that the others still reach their verdicts. */
export function orFault<R extends Result>(operation: Promise<R>): Promise<R> {
  return operation.catch(
    (error: unknown) =>
      ({ outcome: "unknown", resources: [], problems: [faultProblem(error)], warnings: [] }) as Result as R,
  );
}

/** How an environment ended, by its result alone. */
export function environmentResultOf<R extends Result>(environment: string, result: R): EnvironmentResult<R> {
  const state = result.outcome !== "succeeded" ? "failed" : result.held ? "held" : "succeeded";
  return { environment, state, result };
}

/** Gives each environment of `order` its turn, or the reason that it has none. It resolves once all have ended. */
export async function runInOrder<R extends Result>(
  group: Group,
  { order, needsSuccess }: { order: Order; needsSuccess: boolean },
  turn: (name: string) => Promise<EnvironmentResult<R>>,
): Promise<EnvironmentResult<R>[]> {
  const ended = new Map<string, EnvironmentResult<R>>();
  const running = new Map<string, Promise<void>>();
  const end = (ending: EnvironmentResult<R>): void => {
    running.delete(ending.environment);
    ended.set(ending.environment, ending);
    group.report(ending.environment, ending.state, ending.reason);
  };

  while (ended.size < order.size) {
    const standings = new Map<string, Standing>([...ended].map(([name, { state }]) => [name, state]));
    for (const name of running.keys()) standings.set(name, group.isFailing(name) ? "failing" : "running");
    const { start, drop } = nextMoves(order, standings, {
      limit: group.limit,
      needsSuccess,
      isInterrupted: group.signal?.aborted,
    });
    for (const { name, reason } of drop) end({ environment: name, state: "not-started", reason });
    for (const name of start) running.set(name, turn(name).then(end));
    if (drop.length === 0) await Promise.race(running.values());
  }
  return [...order.keys()].flatMap((name) => ended.get(name) ?? []);
}

/** Runs an operation in every environment, whatever becomes of the others. */
export function runInAll<R extends Result>(
  group: Group,
  operation: (name: string) => Promise<R>,
  ending: (name: string, result: R) => EnvironmentResult<R> = environmentResultOf,
): Promise<EnvironmentResult<R>[]> {
  return runInOrder(group, { order: unordered(group.order), needsSuccess: false }, async (name) => {
    group.report(name, "running");
    return ending(name, await orFault(operation(name)));
  });
}

/** What a command on several environments gives, before it is summed up. `problems` belong to none of them alone. */
export type Endings<R extends Result = Result> = Pick<EnvironmentsResult<R>, "environments" | "remaining"> & {
  problems?: Problem[];
};
