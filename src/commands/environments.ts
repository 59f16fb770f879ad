// Runs a command in the environments of tiderun.yaml. Each runs the library's own function, on its own connection.
import { anyOf } from "../kube/runtime.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import type { EnvironmentsResult } from "../model/environments.ts";
import type { Result } from "../model/result.ts";
import type { SavedPlans } from "../model/saved-plan.ts";
import type { Config } from "../sources/config/read.ts";
import type { DriftResult } from "./drift.ts";
import { type Endings, type Group, groupOf, runInAll } from "./environments/group.ts";
import { selectEnvironments } from "./environments/select.ts";
import { summedUp } from "./environments/summary.ts";
import type { FreezeOptions } from "./freeze.ts";
import type { HistoryResult } from "./history.ts";
import type { ListOptions, ListResult } from "./list.ts";
import type {
  AbortOptions,
  DeployOptions,
  PlanOptions,
  PromoteOptions,
  ReleaseOptions,
  RollbackOptions,
  SavePlanOptions,
} from "./options.ts";
import type { DeployPlanResult } from "./plan.ts";
import type { RollbackPlan } from "./rollback.ts";
import type { StatusResult } from "./status.ts";
import { badOption } from "./validate.ts";

export type EnvironmentsOptions = {
  /** The environments to run in. By default, all. */
  env?: readonly string[];
  /** The most environments at work at once (20). */
  envConcurrency?: number;
};

/** The commands that run in several environments, each with its options and its result for one. */
export type EnvironmentCommands = {
  deploy: [DeployOptions & { rollbackEnvs?: boolean }, Result];
  plan: [PlanOptions & SavePlanOptions, DeployPlanResult];
  promote: [PromoteOptions, Result];
  rollback: [RollbackOptions, Result];
  planRollback: [RollbackOptions, RollbackPlan];
  abort: [AbortOptions, Result];
  freeze: [FreezeOptions, Result];
  unfreeze: [FreezeOptions, Result];
  status: [ReleaseOptions, StatusResult];
  list: [ListOptions, ListResult];
  drift: [ReleaseOptions, DriftResult];
  history: [ReleaseOptions, HistoryResult];
};

type Command = keyof EnvironmentCommands;
type OptionsOf<C extends Command> = EnvironmentCommands[C][0];
type ResultOf<C extends Command> = EnvironmentCommands[C][1];

type Runner<Options, R extends Result> = {
  writes?: boolean;
  run: (group: Group<Options>, options: Partial<Options>) => Promise<Endings<R>>;
};

const DEFAULT_CONCURRENCY = 20;

/** For a command whose environments do not depend on each other. */
function sideBySide<Options, R extends Result>(
  load: () => Promise<(options: Options) => Promise<R>>,
): Runner<Options, R> {
  return {
    async run(group) {
      const operation = await load();
      return {
        environments: await group.whileLoading(() => runInAll(group, (name) => operation(group.optionsFor(name)))),
      };
    },
  };
}

const forward = (): Promise<typeof import("./environments/forward.ts")> => import("./environments/forward.ts");
const back = (): Promise<typeof import("./environments/back.ts")> => import("./environments/back.ts");

const RUNNERS: { [C in Command]: Runner<OptionsOf<C>, ResultOf<C>> } = {
  deploy: { writes: true, run: async (group, options) => (await forward()).deployInWaves(group, options) },
  promote: { writes: true, run: async (group, options) => (await forward()).promoteInWaves(group, options) },
  plan: { run: async (group, options) => (await import("./environments/plans.ts")).planAll(group, options) },
  rollback: { writes: true, run: async (group, options) => (await back()).rollBackAll(group, options) },
  planRollback: { run: async (group, options) => (await back()).planRollbacks(group, options) },
  abort: { writes: true, run: async (group) => (await back()).abortAll(group) },
  freeze: { writes: true, ...sideBySide(async () => (await import("./freeze.ts")).freeze) },
  unfreeze: { writes: true, ...sideBySide(async () => (await import("./freeze.ts")).unfreeze) },
  status: sideBySide(async () => (await import("./status.ts")).status),
  list: sideBySide<ListOptions, ListResult>(async () => {
    const { list } = await import("./list.ts");
    return (options) => list({ ...options, release: undefined } as ListOptions);
  }),
  drift: sideBySide(async () => (await import("./drift.ts")).drift),
  history: sideBySide(async () => (await import("./history.ts")).history),
};

/** Runs a command in the environments of `config`, from `readConfig`. `options` win over each environment's own. */
export async function inEnvironments<C extends keyof EnvironmentCommands>(
  command: C,
  config: Config,
  options: Partial<EnvironmentCommands[C][0]> & EnvironmentsOptions = {},
): Promise<EnvironmentsResult<EnvironmentCommands[C][1]> & { saved?: SavedPlans }> {
  const { env, envConcurrency: limit = DEFAULT_CONCURRENCY, onEvent } = options;
  const signal = anyOf(options.signal);
  let result: EnvironmentsResult<ResultOf<C>>;
  try {
    if (!Object.hasOwn(RUNNERS, command))
      throw badOption("the command", command, `one of ${Object.keys(RUNNERS).join(", ")}`);
    if (!Number.isInteger(limit) || limit < 1) throw badOption("envConcurrency", limit, "a whole number, 1 or more");
    const { writes = false, run }: Runner<OptionsOf<C>, ResultOf<C>> = RUNNERS[command];
    const selection = selectEnvironments(config, env, { ...options, signal }, writes);
    const group = groupOf<OptionsOf<C>>(selection, { limit, signal, onEvent });
    const endings = await run(group, options);
    result = group.masked(summedUp(endings, { writes, isInterrupted: signal.aborted }));
  } catch (error) {
    result = { ...outcomeOfError(error, signal, false), resources: [], warnings: [], environments: [] };
  }
  onEvent?.({ type: "finished", result });
  return result;
}
