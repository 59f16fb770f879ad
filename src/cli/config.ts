// Lets a command take its release, and the flags that it was not given, from tiderun.yaml.
import { existsSync } from "node:fs";
import { Argument, type Command } from "commander";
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

function addConfigFlag(command: Command, when: string): Command {
  return command.addOption(
    flag("--config <path>", `a file of the release's settings${when}`, "configFile").argParser(nonEmpty),
  );
}

/** Has a command read the file, if it has a `ReleaseArgument`. */
export function withReleaseFromConfig(command: Command): Command {
  const [argument] = command.registeredArguments;
  if (!(argument instanceof ReleaseArgument)) return command;
  const { optional, readOnly } = argument.use;
  return   addConfigFlag(command, optional ? "" : ` (default: ${DEFAULT_FILE}, if no release is named)`)
    .hook("preAction", async () => {
      const [typed] = command.args;
      const isNamed = command.getOptionValue("configFile") !== undefined;
      if (!isNamed && (typed !== undefined || optional)) return;
      if (!isNamed && !existsSync(DEFAULT_FILE)) {
        const message = `missing required argument 'release', and there is no ${DEFAULT_FILE} here to take it from`;
        command.error(message, { code: "commander.missingArgument" });
      }
      command.processedArgs[0] = await applyConfig(command, typed, readOnly);
    });
}

/** For a command that takes manifests and no release. It reads the file when no flag names a source. */
export function withSourcesFromConfig(command: Command): Command {
  return addConfigFlag(command, ` (default: ${DEFAULT_FILE}, if no manifests are named)`).hook(
    "preAction",
    async () => {
      const has = (key: string): boolean => command.getOptionValue(key) !== undefined;
      if (has("configFile") || (!["files", "kustomize", "chart"].some(has) && existsSync(DEFAULT_FILE)))
        command.setOptionValue("release", await applyConfig(command, command.opts<{ release?: string }>().release));
    },
  );
}
