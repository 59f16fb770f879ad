// The groups of flags that commands share, each with the type of what it parses to.
import type { Option } from "commander";
import type { ClusterOptions } from "../commands/options.ts";
import type { InputOptions } from "../sources/load.ts";
import { connectionFlags } from "./connection-flags.ts";
import { flag, group, notAFlag, pairs, repeated, wholeNumber } from "./flag.ts";
import { chartFlags } from "./chart-flags.ts";

export type Format = "text" | "json" | "ndjson" | "yaml" | "name" | "markdown";
export type OutputFlags = { output?: Format; verbose?: boolean };

/** `-o` and `-v`. Every command prints text, JSON and NDJSON, and `more` adds formats. */
export function outputFlags(...more: readonly Format[]): Option[] {
  return group("Output", [
    flag("-o, --output <format>", "what to print on stdout").choices(["text", "json", "ndjson", ...more]),
    flag("-v, --verbose", "shorten nothing, and trace each request with its timing"),
  ]);
}

export type ClusterFlags = Omit<ClusterOptions, "signal" | "onEvent">;

export function namespaceFlag(description = "the namespace (default: the context's)"): Option {
  return flag("-n, --namespace <namespace>", description).argParser(notAFlag);
}

export function clusterFlags(): Option[] {
  return group("Cluster", [
    namespaceFlag(),
    ...connectionFlags(),
    flag("--concurrency <count>", "the most writes in flight at once").argParser(wholeNumber(1)),
  ]);
}

/** What `inputFlags` parse to. The caller adds `stdin: process.stdin`. */
export type InputFlags = Omit<InputOptions, "stdin">;

export function inputFlags(): Option[] {
  return group("Manifests", [
    flag("-f, --filename <path...>", "a file, a folder, or - for stdin; repeatable", "files"),
    flag("-R, --recursive", "read the folders within folders too"),
    flag("-k, --kustomize <path>", "a folder to build with kustomize; repeatable").argParser(repeated),
    ...chartFlags(),
    flag("--image <container=image>", "set a container's image; repeatable", "images").argParser(pairs),
    flag("-p, --param <name=value>", "set a Template's parameter; repeatable", "parameters").argParser(pairs),
    flag("--param-file <path>", "read parameters from a file; repeatable", "parameterFiles").argParser(repeated),
    flag("--ignore-unknown-parameters", "allow values for parameters that no Template declares"),
    flag("--bindings <bindings>", "variables for ERB: a=1,b=2, JSON or @file; repeatable").argParser(repeated),
    flag("--current-sha <sha>", "the value of current_sha in ERB"),
    flag("--partials-dir <path>", "where ERB finds partials"),
  ]);
}

export function timeoutFlag(description = "a limit on the whole wait, such as 90s, 5m or 1h30m"): Option {
  return flag("--timeout <duration>", description);
}

/** The flags that parse to `VerdictOptions`. */
export function verdictFlags(): Option[] {
  return group("Verdict", [
    timeoutFlag(),
    flag("--max-restarts <count>", "how often a container may restart (default: 2)").argParser(wholeNumber(0)),
    flag("--grace <duration>", "how long a missing Secret or the like may take to appear (default: 10s)"),
    flag("--settle <duration>", "how long new containers must stay up, from their start (default: 5s)"),
    flag("--no-wait", "apply, and verify nothing"),
  ]);
}

export function pruneDataFlag(): Option {
  return flag("--prune-data", "allow deleting claims, volumes, Namespaces and CRDs");
}

export function allowanceFlags(): Option[] {
  return group("Ownership and pruning", [
    flag("--no-prune", "keep the objects that left the manifests"),
    pruneDataFlag(),
    flag("--adopt", "take over objects of another release, or outside the namespace of -n"),
    flag("--force-conflicts", "take over fields from another server-side applier"),
    flag("--resume", "end a pause that someone set on a workload, as the new template is applied"),
    flag("-y, --yes", "go on even if most of the release would be removed"),
  ]);
}

export function createNamespaceFlag(): Option {
  return flag("--create-namespace", "create the namespace if it is missing");
}

export function messageFlag(): Option {
  return flag("-m, --message <text>", "a note for the release's history");
}

export function ignoreFreezeFlag(): Option {
  return flag("--ignore-freeze", "go on though the release is frozen; the history records it");
}

export type DryRunFlags = { dryRun?: "server" | "client" };

/**
 * The spellings of `--dry-run`. Each is a flag of its own, so that a bare one never takes the next word for its value.
 */
export function dryRunFlags(description: string, clientDescription?: string): Option[] {
  return [
    flag("--dry-run", description).preset("server"),
    flag("--dry-run=server", description, "dryRun").preset("server").hideHelp(),
    ...(clientDescription ? [flag("--dry-run=client", clientDescription, "dryRun").preset("client")] : []),
  ];
}

export function onFailureFlag(): Option {
  return flag("--on-failure <action>", "what follows a failure (default: rollback)").choices([
    "rollback",
    "pause",
    "keep",
  ]);
}

export function skipChecksFlag(): Option {
  return flag("--skip-checks", "leave out the checks of traffic; the history records it");
}
