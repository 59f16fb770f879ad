// `tiderun __complete WORDS…` answers in the format that kubectl expects of a plugin: a line for each candidate, with
// its description after a tab, and then `:0` to offer files or `:4` not to.
import type { Command } from "commander";
import { valueIn } from "../argv.ts";
import { connectionIn } from "../connection-flags.ts";
import { printable } from "../print/text.ts";
import { complete } from "./complete.ts";

/** How long to wait for the cluster. It is short because the user's shell is frozen meanwhile. */
const LOOKUP_TIMEOUT = 3000;

export async function printCompletions(program: Command, words: readonly string[]): Promise<void> {
  // A failed lookup offers nothing, because an error would only garble the prompt.
  const found = await complete(program, words, (placeholder) => namesFor(placeholder, words).catch(() => []));
  const lines =
    found === "files"
      ? [":0"]
      : [...found.map(({ value, description }) => printable(description ? `${value}\t${description}` : value)), ":4"];
  process.stdout.write(`${lines.join("\n")}\n`);
}

async function namesFor(placeholder: string, words: readonly string[]): Promise<string[]> {
  const { kubeconfigNames, namespaceNames, releaseNames, workloadNames } = await import("../../commands/names.ts");
  const { withTimeLimit } = await import("../../kube/abort.ts");
  const { systemClock } = await import("../../kube/runtime.ts");
  const earlier = words.slice(0, -1);
  if (placeholder === "environment") {
    const { readConfig } = await import("../../commands/config.ts");
    return Object.keys((await readConfig(valueIn(earlier, "--config"), { release: "any" })).environments ?? {});
  }
  const options = {
    ...connectionIn(earlier),
    namespace: valueIn(earlier, "--namespace", "-n"),
    contactTimeout: LOOKUP_TIMEOUT,
  };
  return withTimeLimit({ clock: systemClock }, LOOKUP_TIMEOUT, async (signal) => {
    if (placeholder === "context" || placeholder === "cluster" || placeholder === "kubeconfig-user")
      return kubeconfigNames(placeholder === "kubeconfig-user" ? "users" : `${placeholder}s`, options);
    if (placeholder === "namespace") return namespaceNames({ ...options, signal });
    if (placeholder === "release") return releaseNames({ ...options, signal });
    return /^(workloads?|type\/name)$/.test(placeholder) ? workloadNames({ ...options, signal }) : [];
  });
}
