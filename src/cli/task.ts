// The description of an operation that a command asks to have run.

import type { EnvironmentCommands } from "../commands/environments.ts";
import type { Emit } from "../model/events.ts";
import type { KubeObject } from "../model/object.ts";
import type { PlanResult, Result } from "../model/result.ts";
import type { OutputFlags } from "./flags.ts";
import type { Line, Span } from "./print/text.ts";

/** What a command prints on stdout, as plain data. The printers make it safe for a terminal. */
export type Data =
  | { plan: PlanResult }
  | { manifests: readonly KubeObject[]; omitted?: readonly string[] | undefined }
  | { table: readonly (readonly Span[])[] }
  | { lines: readonly Line[] };

/** A command to suggest: our own `words`, to which the connection flags are added, or this same command `again`. */
export type NextStep = {
  purpose: string;
  words: readonly string[] | "again";
  /** The environments to name, in place of those that were typed. */
  environments?: readonly string[] | "all";
};

export type RunCallbacks = { signal: AbortSignal; onEvent: Emit };

export type Task<Flags extends OutputFlags, R extends Result> = {
  flags: Flags;
  /** The start of the closing line, as in "Deploy of shop failed". */
  subject: string;
  /** The operation itself, which gets the flags that are not about output. It may throw a `Refusal`. */
  operation: (options: Omit<Flags, keyof OutputFlags> & RunCallbacks) => Promise<R>;
  /** What runs in place of `operation` when several environments are named. Without it they are refused. */
  inEnvironments?: keyof EnvironmentCommands;
  /** Whether the operation only reads. It then shows no progress, and a success has no summary. */
  readOnly?: boolean;
  /** What a success prints on stdout, unless the format is JSON or NDJSON. */
  data?: (result: R) => Data;
  /** The same for the environments that succeeded, in place of each one's data under its name. */
  dataOfSeveral?: (results: ReadonlyMap<string, R>) => Line[];
  /** What a success prints with `-o json`, in place of the result. */
  json?: (result: R) => unknown;
  /** Overrides the exit code. It is given the usual one for the result. */
  exitCode?: (result: R, usual: number) => number;
  /** The commands to suggest when the operation did not succeed, or is held. */
  nextSteps?: (result: R) => NextStep[];
};
