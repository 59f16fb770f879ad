import { checkAnnotations } from "../model/annotations.ts";
import type { KubeObject } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { createRedactor } from "../model/redact.ts";
import type { Result } from "../model/result.ts";
import { type InputOptions, loadManifests } from "../sources/load.ts";

export type RenderOptions = InputOptions & {
  /** The release name that charts see. */
  release?: string;
  namespace?: string;
  signal?: AbortSignal;
};

/** `manifests` hold Secrets' values. There are none unless it succeeded, so a part is never taken for the whole. */
export type RenderResult = Result & { manifests: KubeObject[] };

/** Loads and checks manifests as `deploy` does, with no cluster. */
export async function render(options: RenderOptions): Promise<RenderResult> {
  const { namespace, signal } = options;
  const empty = { ...(namespace === undefined ? {} : { namespace }), resources: [], manifests: [] };
  try {
    const loaded = await loadManifests(options, { namespace, signal, releaseName: options.release });
    const redactor = createRedactor();
    redactor.learnEncrypted(loaded.encrypted);
    const reports = [loaded, ...loaded.manifests.map(checkAnnotations)];
    const masked = (problem: Problem): Problem => ({
      ...problem,
      message: redactor.text(problem.message),
      ...(problem.hint && { hint: redactor.text(problem.hint) }),
    });
    const problems = reports.flatMap((report) => report.problems).map(masked);
    const warnings = reports.flatMap((report) => report.warnings).map(masked);
    if (problems.length > 0) return { outcome: "refused", ...empty, problems, warnings };
    return {
      outcome: "succeeded",
      ...empty,
      problems,
      warnings,
      manifests: loaded.manifests.map(({ object }) => object),
    };
  } catch (error) {
    if (!signal?.aborted) throw error;
    const problems = [{ code: "interrupted", message: "Interrupted while reading the input" } as const];
    return { outcome: "interrupted", ...empty, problems, warnings: [] };
  }
}
