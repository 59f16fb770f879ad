import type { Command } from "commander";
import { defineCommand } from "../command.ts";

/** The entry for `krane` in the help. krane has a grammar of its own, so its command lines never reach this parser. */
export function kraneCommand(): Command {
  return defineCommand("krane", {
    summary: "Run a command line of Shopify's krane",
    details: "A link to this program that is named krane does the same. For its commands, see: tiderun krane help",
    examples: { "Deploy as krane does": "krane deploy prod my-context -f k8s/" },
  }).action((_flags: unknown, command: Command) => command.error("krane must be the first word"));
}
