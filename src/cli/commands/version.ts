import type { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { defineCommand } from "../command.ts";
import { flag } from "../flag.ts";

export function versionCommand(): Command {
  return defineCommand("version", {
    summary: "Print tiderun's version",
    details: "It needs no cluster.",
    flags: ["--client", "--short"].map((kubectls) => flag(kubectls, "no effect").hideHelp()),
    examples: { "Note it in a build's log": "version" },
  }).action(() => {
    process.stdout.write(`${manifest.version}\n`);
  });
}
