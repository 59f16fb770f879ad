// Lets a command take its release, and the flags that it was not given, from tiderun.yaml.
import { existsSync } from "node:fs";
import { Argument, type Command, type Option } from "commander";
import { flag, nonEmpty } from "./flag.ts";

const DEFAULT_FILE = "tiderun.yaml";

type ReleaseUse = {
  /** The command means something with no release, so only `--config` makes it read the file. */
  optional?: boolean;
  /** The command needs no manifests and changes nothing, so a file with environments does not stop it. */
  readOnly?: boolean;
};

/** A command's first argument. The command gains `--config`, and its action gets the name as typed or from the file. */
export class ReleaseArgument extends Argument {
  readonly use: ReleaseUse;

  constructor(description: string, use: ReleaseUse = {}) {
    super("[release]", use.optional ? description : `${description} (default: the one in ${DEFAULT_FILE})`);
    this.use = use;
  }
}

/** Fills in the options that no flag has set, and resolves to the release. */
async function applyConfig(command: Command, typed: string | undefined, readOnly = false): Promise<string> {
  const { readConfig } = await import("../commands/config.ts");
  const flags = command.opts<{ configFile?: string; images?: Record<string, string> }>();
  const { release, ...all } = await readConfig(flags.configFile ?? DEFAULT_FILE, { release: typed });
  if (!readOnly) (await import("../commands/validate.ts")).refuseEnvironments(all);
  const takesManifests = command.options.some(({ long }) => long === "--filename");
  const options = takesManifests ? all : { namespace: all.namespace };
  for (const [key, value] of Object.entries(options))
    if (value !== undefined && command.getOptionValue(key) === undefined) command.setOptionValue(key, value);
  if (takesManifests && all.images) command.setOptionValue("images", { ...all.images, ...flags.images });
  return release;
}

function configFlag(byDefault?: string): Option {
  const fallback = byDefault ? ` (default: ${DEFAULT_FILE}, ${byDefault})` : "";
  return flag("--config <path>", `a file of the release's settings${fallback}`, "configFile").argParser(nonEmpty);
}

/** Has a command read the file, if it has a `ReleaseArgument`. */
export function withReleaseFromConfig(command: Command): Command {
  const [argument] = command.registeredArguments;
  if (!(argument instanceof ReleaseArgument)) return command;
  const { optional, readOnly } = argument.use;
  command.addOption(configFlag(optional ? undefined : "if no release is named"));
  return command.hook("preAction", () => {
    const [typed] = command.args;
    const isNamed = command.getOptionValue("configFile") !== undefined;
    if (!isNamed && (typed !== undefined || optional)) return undefined;
    if (!isNamed && !existsSync(DEFAULT_FILE)) {
      const message = `missing required argument 'release', and there is no ${DEFAULT_FILE} here to take it from`;
      command.error(message, { code: "commander.missingArgument" });
    }
    return applyConfig(command, typed, readOnly).then((release) => void (command.processedArgs[0] = release));
  });
}

/** For a command that takes manifests and no release. It reads the file when no flag names a source. */
export function withSourcesFromConfig(command: Command): Command {
  command.addOption(configFlag("if no manifests are named"));
  return command.hook("preAction", () => {
    const has = (key: string): boolean => command.getOptionValue(key) !== undefined;
    if (!has("configFile") && (["files", "kustomize", "chart"].some(has) || !existsSync(DEFAULT_FILE)))
      return undefined;
    const typed = command.opts<{ release?: string }>().release;
    return applyConfig(command, typed).then((release) => void command.setOptionValue("release", release));
  });
}
