// Turns a parsed krane command line into the options of its operation.
import type { KraneDeployOptions } from "../../compat/krane/deploy.ts";
import type { FileOptions } from "../../compat/krane/files.ts";
import type { KraneOptions } from "../../compat/krane/options.ts";
import type { KraneRestartOptions } from "../../compat/krane/restart.ts";
import type { KraneRunOptions } from "../../compat/krane/run.ts";
import { misuse } from "../../model/problem.ts";
import type { ErbOptions } from "../../sources/erb/render.ts";
import { PROTECTED_NAMESPACES } from "./commands.ts";
import { connectionOf } from "./connection.ts";
import type { Parsed } from "./grammar.ts";
import { labelsOf, namespacesOf, secondsOf, variablesOf } from "./values.ts";

function filesOf({ lists, booleans }: Parsed): FileOptions {
  const files = [...(lists.filenames ?? []), ...(booleans.stdin ? ["-"] : [])];
  if (files.length === 0) throw misuse("No manifests are given", "Name files or folders with -f, or stdin with -f -.");
  if (files.includes("")) throw misuse("A name in -f is empty");
  return { files, recursive: booleans.recursive };
}

function watchingOf(parsed: Parsed): KraneOptions {
  const { command, positionals, texts, booleans } = parsed;
  const [namespace, context] = command === "global-deploy" ? [undefined, ...positionals] : positionals;
  const { "global-timeout": timeout, "max-restarts": restarts, grace, settle } = texts;
  if (restarts !== undefined && !/^\d{1,9}$/.test(restarts)) throw misuse("--max-restarts must be a whole number");
  const millisecondsOf = (flag: string, text?: string): number | undefined =>
    text === undefined ? undefined : Math.round(secondsOf(flag, text) * 1000);
  const limit = millisecondsOf("--global-timeout", timeout);
  return {
    ...connectionOf(parsed),
    namespace,
    context,
    wait: booleans["verify-result"] ?? true,
    // Zero becomes 1 ms, because to krane it is a limit that passes at once, and to the engine it is no limit.
    timeout: limit === 0 ? 1 : limit,
    maxRestarts: restarts === undefined ? undefined : Number(restarts),
    grace: millisecondsOf("--grace", grace),
    settle: millisecondsOf("--settle", settle),
  };
}

function selectorOf({ texts }: Parsed): Record<string, string> | undefined {
  return texts.selector === undefined ? undefined : labelsOf(texts.selector);
}

export function deployOptionsOf(parsed: Parsed): KraneDeployOptions {
  const { command, lists, texts, booleans } = parsed;
  const global = command === "global-deploy";
  const selector = selectorOf(parsed);
  const selectorAsFilter = booleans["selector-as-filter"] ?? false;
  if (!selector && (global || selectorAsFilter))
    throw misuse(`${global ? command : "--selector-as-filter"} needs --selector`);
  const onFailure = (["keep", "pause", "rollback"] as const).find((word) => word === (texts["on-failure"] ?? "keep"));
  if (!onFailure) throw misuse("--on-failure must be keep, pause or rollback");
  return {
    ...watchingOf(parsed),
    ...filesOf(parsed),
    global,
    selector,
    selectorAsFilter,
    prune: booleans.prune ?? true,
    protectedNamespaces: namespacesOf(lists["protected-namespaces"] ?? PROTECTED_NAMESPACES),
    pruneData: booleans["prune-data"],
    adopt: booleans.adopt,
    onFailure,
  };
}

export function restartOptionsOf(parsed: Parsed): KraneRestartOptions {
  const targets = ["deployments", "statefulsets", "daemonsets"].flatMap((type) =>
    (parsed.lists[type] ?? []).map((name) => `${type}/${name}`),
  );
  const selector = selectorOf(parsed);
  if (selector && targets.length > 0) throw misuse("--selector cannot be combined with names");
  return { ...watchingOf(parsed), targets, selector };
}

export function runOptionsOf(parsed: Parsed): KraneRunOptions {
  const { template = "", arguments: words, "env-vars": variables = "" } = parsed.texts;
  if (!/^[a-z\d][a-z\d.-]*$/.test(template)) throw misuse("run needs --template, with the name of a PodTemplate");
  const args = words?.split(/\s+/).filter(Boolean);
  return { ...watchingOf(parsed), template, command: parsed.lists.command, args, env: variablesOf(variables) };
}

export function renderOptionsOf(parsed: Parsed): FileOptions & ErbOptions {
  const { "current-sha": currentSha, "partials-dir": partialsDir } = parsed.texts;
  return { ...filesOf(parsed), bindings: parsed.lists.bindings, currentSha, partialsDir };
}
