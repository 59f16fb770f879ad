// What the generators share: their result, and running with no cluster.
import { outcomeOfError } from "../../kube/outcome.ts";
import { anyOf } from "../../kube/runtime.ts";
import type { KubeObject } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import type { Generated } from "../../plan/expose/printed.ts";
import type { ClusterOptions } from "../options.ts";

/**
 * A generator's result. `manifests` is empty unless it succeeded, and `omitted` names the Secrets that were left out.
 */
export type GeneratorResult = Result & { manifests: KubeObject[]; omitted?: string[] };

export type GeneratorOutput = Generated & { warnings?: readonly Problem[]; omitted?: string[] };

/** Runs a generator that needs no cluster, and turns its errors into a result, as `operate` does. */
export async function offline(
  { signal: given, onEvent }: ClusterOptions,
  make: (signal: AbortSignal) => Promise<GeneratorOutput>,
): Promise<GeneratorResult> {
  const signal = anyOf(given);
  const empty = { resources: [], problems: [], warnings: [], manifests: [] };
  try {
    const { objects, notes, warnings = [], omitted } = await make(signal);
    for (const message of notes) onEvent?.({ type: "note", message });
    for (const warning of warnings) onEvent?.({ type: "warning", warning });
    return { outcome: "succeeded", ...empty, warnings: [...warnings], manifests: objects, omitted };
  } catch (error) {
    const { outcome, problems } = outcomeOfError(error, signal, false);
    return { outcome, ...empty, problems };
  }
}
