// Lets a command take its release, its environments and the flags that it was not given from tiderun.yaml.
import { existsSync } from "node:fs";
import { Argument, type Command, type Option } from "commander";
import type { Config, ConfigOptions } from "../commands/config.ts";
import { flag, group, nonEmpty, notAFlag, repeated, wholeNumber } from "./flag.ts";

const DEFAULT_FILE = "tiderun.yaml";

type ReleaseUse = {
  /** The command means something with no release, so only `--config` or an environment makes it read the file. */
  optional?: boolean;
  /** The command needs no manifests and changes nothing, so a file with environments does not stop it. */
  readOnly?: boolean;
  /** The command only shows what another would do, so an environment with no context may use the current one. */
  isPlan?: boolean;
  /** The command has no `--all-envs`. */
  oneEnvironment?: boolean;
};

type ConfigFlags = {
  configFile?: string;
  env?: string[];
  allEnvs?: boolean;
  rollbackEnvs?: boolean;
  dryRun?: string;
  files?: string[];
  images?: Record<string, string>;
};

/** What a command's flags have when it is to run in several environments. */
export type Several = { environments?: Config; release?: string };

/** A command's first argument. The command gains `--config`, and its action gets the name as typed or from the file. */
export class ReleaseArgument extends Argument {
  readonly use: ReleaseUse;

  constructor(description: string, use: ReleaseUse = {}) {
    super("[release]", use.optional ? description : `${description} (default: the one in ${DEFAULT_FILE})`);
    this.use = use;
  }
}

/** Fills in the options that no flag has set. */
function fillIn(command: Command, { release: _release, ...all }: ConfigOptions & { environment?: string }): void {
  const { files, images } = command.opts<ConfigFlags>();
  // The file's `recursive` belongs to the sources that -f replaces.
  if (files) all.recursive = undefined;
  const takesManifests = command.options.some(({ long }) => long === "--filename");
  const { namespace, context, environment } = all;
  for (const [key, value] of Object.entries(takesManifests ? all : { namespace, context, environment }))
    if (value !== undefined && command.getOptionValue(key) === undefined) command.setOptionValue(key, value);
  if (takesManifests && all.images) command.setOptionValue("images", { ...all.images, ...images });
}

/** Reads the file into the command's options, and resolves to the release. */
async function applyConfig(
  command: Command,
  typed: string | undefined,
  { readOnly, isPlan }: ReleaseUse,
): Promise<string> {
  const { readConfigOr } = await import("../commands/config.ts");
  const { configFile = DEFAULT_FILE, env, allEnvs, dryRun } = command.opts<ConfigFlags>();
  // An environment that is not named keeps its own release, or it could be taken for a twin of one that is.
  const config = await readConfigOr(configFile, typed);
  if (allEnvs || new Set(env).size > 1) {
    command.setOptionValue("environments", config);
    command.setOptionValue("release", typed);
    return typed ?? config.release;
  }
  let own: ConfigOptions = config;
  if (env) {
    const { selectEnvironments } = await import("../commands/environments/select.ts");
    const given = { ...command.opts(), release: typed };
    [own = own] = selectEnvironments(config, env, given, !readOnly && !isPlan && !dryRun).places;
  } else if (!readOnly) (await import("../commands/validate.ts")).refuseEnvironments(config);
  fillIn(command, own);
  return typed ?? own.release;
}

function environmentFlags({ oneEnvironment }: ReleaseUse): Option[] {
  const description = `an environment of ${DEFAULT_FILE}${oneEnvironment ? "" : "; repeatable"}`;
  const env = flag("--env <environment>", description).argParser((name, earlier?: string[]) =>
    repeated(notAFlag(name), earlier),
  );
  if (oneEnvironment) return [env];
  return [
    env,
    flag("--all-envs", "every environment").conflicts("env"),
    flag("--env-concurrency <count>", "the most environments at work at once (default: 20)").argParser(wholeNumber(1)),
  ];
}

function addFlags(command: Command, use: ReleaseUse, byDefault?: string): void {
  const fallback = byDefault ? ` (default: ${DEFAULT_FILE}, ${byDefault})` : "";
  command.addOption(
    flag("--config <path>", `a file of the release's settings${fallback}`, "configFile").argParser(nonEmpty),
  );
  for (const option of group("Environments", environmentFlags(use))) command.addOption(option);
}

/** Whether a flag says that the file is to be read. */
function asksForFile(command: Command): boolean {
  const { configFile, env, allEnvs, rollbackEnvs } = command.opts<ConfigFlags>();
  if (rollbackEnvs && !env && !allEnvs) command.error("--rollback-envs needs --env or --all-envs");
  return Boolean(configFile ?? env ?? allEnvs);
}

/** Whether the command line names its release or the file, and does not merely happen to be run beside one. */
export function isReleaseChosen(command: Command): boolean {
  return command.args.length > 0 || asksForFile(command);
}

/** Has a command read the file, if it has a `ReleaseArgument`. */
export function withReleaseFromConfig(command: Command): Command {
  const [argument] = command.registeredArguments;
  if (!(argument instanceof ReleaseArgument)) return command;
  const { use } = argument;
  addFlags(command, use, use.optional ? undefined : "if no release is named");
  return command.hook("preAction", () => {
    const [typed] = command.args;
    const isNamed = asksForFile(command);
    if (!isNamed && (typed !== undefined || use.optional)) return undefined;
    if (!isNamed && !existsSync(DEFAULT_FILE)) {
      const message = `missing required argument 'release', and there is no ${DEFAULT_FILE} here to take it from`;
      command.error(message, { code: "commander.missingArgument" });
    }
    return applyConfig(command, typed, use).then((release) => void (command.processedArgs[0] = release));
  });
}

/** For a command that takes manifests and no release. It reads the file when no flag names a source. */
export function withSourcesFromConfig(command: Command): Command {
  const use = { isPlan: true, oneEnvironment: true };
  addFlags(command, use, "if no manifests are named");
  return command.hook("preAction", () => {
    const has = (key: string): boolean => command.getOptionValue(key) !== undefined;
    if (!asksForFile(command) && (["files", "kustomize", "chart"].some(has) || !existsSync(DEFAULT_FILE)))
      return undefined;
    const typed = command.opts<{ release?: string }>().release;
    return applyConfig(command, typed, use).then((release) => void command.setOptionValue("release", release));
  });
}

/** For a command that reads a namespace, and takes neither a release nor manifests. */
export function withPlaceFromConfig(command: Command): Command {
  const use = { readOnly: true };
  addFlags(command, use);
  return command.hook("preAction", async () => {
    if (asksForFile(command)) await applyConfig(command, undefined, use);
  });
}
