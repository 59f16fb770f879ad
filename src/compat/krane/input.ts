// A krane deploy's manifests: read, filtered, placed and checked.
import { loadInput } from "../../commands/release/input.ts";
import type { DesiredState } from "../../engine/profile.ts";
import { resolveInCluster } from "../../engine/resolve.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import { withLabels } from "../../model/object.ts";
import { Refusal, refuseIfAny } from "../../model/problem.ts";
import type { RecordedManifest } from "../../model/record.ts";
import {
  generatedProblems,
  hasLabels,
  isIgnoredByKrane,
  type Labels,
  releaseOnlyProblems,
  scopeProblems,
  selectorProblems,
  selectorText,
  withoutDuplicates,
} from "./checks.ts";
import { type FileOptions, isEjson, isErb, listFiles } from "./files.ts";

export type InputRequest = FileOptions & {
  /** Cluster-scoped objects, in place of one namespace's. */
  global?: boolean;
  selector?: Labels;
  selectorAsFilter?: boolean;
};

export async function filesToDeploy(session: Session, request: InputRequest): Promise<string[]> {
  const files = await listFiles(request);
  const hint = "Pipe the output of render to -f -.";
  refuseIfAny(
    files.filter(isErb).map((source) => ({ code: "usage", source, message: "A deploy does not render ERB", hint })),
  );
  if (!request.global) return files;
  const message = "The file is left out, as Secrets are not cluster-scoped";
  warnOf(
    session,
    files.filter(isEjson).map((source) => ({ code: "ignored-input", source, message })),
  );
  return files.filter((file) => !isEjson(file));
}

/** Nobody can label a Secret in secrets.ejson, so it gets the selector's labels. */
function labelled(manifest: RecordedManifest, selector: Labels): RecordedManifest {
  const { object, source = "" } = manifest;
  if (!isEjson(source.replace(/:\d+$/, ""))) return manifest;
  return { ...manifest, object: withLabels(object, { ...selector, ...object.metadata.labels }) };
}

/** Input with no objects is refused, except by global-deploy, for which there is then nothing to do. */
export async function loadKraneInput(
  session: Session,
  files: readonly string[],
  { stdin, global, selector = {}, selectorAsFilter }: InputRequest,
): Promise<DesiredState> {
  const loaded = await loadInput(session, { files, stdin }, { asKrane: true });
  if (loaded.manifests.length === 0) {
    if (global && loaded.problems.every(({ code }) => code === "no-objects")) return { desired: [], problems: [] };
    throw new Refusal(
      loaded.problems.length > 0 ? loaded.problems : { code: "no-objects", message: "There is nothing to deploy" },
    );
  }
  const all = loaded.manifests.map((manifest) => labelled(manifest, selector));
  const chosen = selectorAsFilter ? all.filter((manifest) => hasLabels(manifest, selector)) : all;
  if (chosen.length === 0) {
    const message = `No object has the labels ${selectorText(selector)}`;
    warnOf(session, [{ code: "selector-mismatch", message }]);
    return { desired: [], problems: loaded.problems };
  }
  const { manifests, warnings } = withoutDuplicates(chosen, session.namespace);
  const { desired, problems } = await resolveInCluster(session, { manifests });
  warnOf(session, [...warnings, ...problems.filter(isIgnoredByKrane)]);
  const own = [
    ...scopeProblems(desired, global ? undefined : session.namespace),
    ...selectorProblems(desired, selector),
    ...releaseOnlyProblems(desired),
    ...generatedProblems(loaded.generated),
  ];
  const found = [...loaded.problems, ...problems.filter((problem) => !isIgnoredByKrane(problem)), ...own];
  // Objects in the wrong place are not even dry-run.
  if (own.length > 0) throw new Refusal(found);
  return { desired, problems: found };
}
