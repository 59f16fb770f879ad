// krane's commands and their flags, as data for the parser and the help.
import { overrideFlags } from "../connection-flags.ts";

export type FlagSpec = {
  type: "list" | "boolean" | "text";
  about: string;
  /** The placeholder for the flag's value in the help. */
  value?: string;
  short?: string;
  /** Whether a repeat adds to the list. Otherwise the last one wins. */
  adds?: boolean;
  /** Whether the flag is tiderun's own, which krane does not have. */
  ours?: boolean;
  /** Whether the help only names the flag. */
  hidden?: boolean;
};

export type CommandSpec = { about: string; positionals: readonly string[]; flags: Readonly<Record<string, FlagSpec>> };

export const PROTECTED_NAMESPACES = ["default", "kube-system", "kube-public"];

const text = (value: string, about: string): FlagSpec => ({ type: "text", value, about });
const list = (value: string, about: string): FlagSpec => ({ type: "list", value: `${value}...`, about });
const boolean = (about: string): FlagSpec => ({ type: "boolean", about });
const ours = (spec: FlagSpec): FlagSpec => ({ ...spec, ours: true });

const FILES = {
  filenames: { ...list("PATH", "files, folders, or - for stdin"), short: "f", adds: true },
  stdin: boolean("the same as -f - (deprecated)"),
  recursive: { ...ours(boolean("read the folders within folders too")), short: "R" },
};

/** kubectl's connection flags. Their `=true` and `=false` spellings are left out, since the grammar reads those itself. */
export const CONNECTION_FLAGS = overrideFlags().filter((option) => !option.name().includes("="));

const CONNECTION: Record<string, FlagSpec> = Object.fromEntries(
  CONNECTION_FLAGS.map((option) => [
    option.name(),
    { type: option.required ? "text" : "boolean", about: option.description, ours: true, hidden: true },
  ]),
);

const WATCHING = {
  ...CONNECTION,
  "global-timeout": text("DURATION", "a limit on the whole wait (default: 300s, or an object's own longer limit)"),
  "verify-result": boolean("wait for the verdict (default: true)"),
  "max-restarts": ours(text("COUNT", "how often a container may restart (default: 2)")),
  grace: ours(text("DURATION", "how long a missing Secret or the like may take to appear (default: 10s)")),
  settle: ours(text("DURATION", "how long new containers must stay up, from their start (default: 5s)")),
};

const DEPLOYING = {
  ...FILES,
  selector: text("K=V,K=V", "the labels that every object must have, and that limit pruning"),
  "selector-as-filter": boolean("leave out the objects that lack those labels (default: false)"),
  prune: boolean("delete the objects that left the manifests (default: true)"),
  ...WATCHING,
  "prune-data": ours(boolean("allow deleting claims, volumes and CRDs")),
  "on-failure": ours(text("ACTION", "keep, pause or rollback (default: keep)")),
  adopt: ours(boolean("take over objects that belong to a tiderun release")),
};

const NAMESPACE_AND_CONTEXT = ["NAMESPACE", "CONTEXT"];

export const KRANE_COMMANDS = {
  deploy: {
    about: "Deploy manifests to a namespace, verify them, and prune",
    positionals: NAMESPACE_AND_CONTEXT,
    flags: {
      ...DEPLOYING,
      "protected-namespaces": list("NAME", `where pruning is refused (default: ${PROTECTED_NAMESPACES.join(" ")})`),
      "verbose-log-prefix": boolean("put the context and the namespace on each line (default: false)"),
    },
  },
  "global-deploy": {
    about: "Deploy cluster-scoped manifests. --selector is required",
    positionals: ["CONTEXT"],
    flags: DEPLOYING,
  },
  restart: {
    about: "Restart the named workloads, or those annotated shipit.shopify.io/restart",
    positionals: NAMESPACE_AND_CONTEXT,
    flags: {
      deployments: list("NAME", "Deployments to restart"),
      statefulsets: list("NAME", "StatefulSets to restart"),
      daemonsets: list("NAME", "DaemonSets to restart"),
      selector: text("K=V,K=V", "only the annotated workloads with these labels"),
      ...WATCHING,
    },
  },
  run: {
    about: "Run a pod from a PodTemplate, in its container task-runner",
    positionals: NAMESPACE_AND_CONTEXT,
    flags: {
      template: { ...text("NAME", "the PodTemplate (required)"), short: "f" },
      command: list("WORD", "in place of the container's command"),
      arguments: text("'A B'", "in place of its arguments, split on white space"),
      "env-vars": text("A=1,B=2", "environment variables to add"),
      ...WATCHING,
    },
  },
  render: {
    about: "Print manifests, with their ERB evaluated",
    positionals: [],
    flags: {
      ...FILES,
      bindings: list("BINDING", "variables: a=1,b=2, a JSON object, or @file"),
      "current-sha": text("SHA", "the value of current_sha"),
      "partials-dir": text("PATH", "the first folder in which to look for partials"),
    },
  },
  version: { about: "Print the version of krane that this matches", positionals: [], flags: {} },
  help: { about: "Describe the commands, or one of them", positionals: ["[COMMAND]"], flags: {} },
} satisfies Record<string, CommandSpec>;

export type CommandName = keyof typeof KRANE_COMMANDS;
