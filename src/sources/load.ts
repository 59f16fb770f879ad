// Loads files, folders, stdin and objects written in code, as manifests that are ready to plan.
import { EXPOSE } from "../model/expose-annotations.ts";
import { isIdleHook } from "../model/helm-hooks.ts";
import { idOf, keyOf, type Manifest } from "../model/object.ts";
import { locationOf, type Problem, Refusal } from "../model/problem.ts";
import { withExposed } from "../plan/expose/annotated.ts";
import { fileOf } from "../plan/partial-input.ts";
import { ciphertextProblem } from "./ciphertext.ts";
import { dropServerFields, resolveNulls } from "./clean.ts";
import { hasConfigName } from "./config/recognise.ts";
import { dropRepeatedEnv } from "./env.ts";
import { setImages } from "./images.ts";
import { noUsage } from "./limits.ts";
import { flatten, identify, isTemplate } from "./objects.ts";
import { checkRollbackRequests, upgradeVersion } from "./old-versions.ts";
import { processTemplates } from "./openshift/template.ts";
import type { InputOptions, LoadContext, Loaded } from "./options.ts";
import { emptyReport, type Report } from "./report.ts";
import type { Loading } from "./loading.ts";
import { readSources } from "./sources.ts";
import { checkStrings } from "./strings.ts";
import type { Document } from "./yaml.ts";

export type { ChartSource, InputOptions, LoadContext, Loaded, Override } from "./options.ts";

/** Opens Lists and Templates, either of which may hold the other. */
async function expand(
  read: readonly Document[],
  loading: Loading,
): Promise<Pick<Loaded, "generated"> & { documents: Document[] }> {
  const { options, usage, report } = loading;
  const openLists = (lists: readonly Document[]): Document[] => lists.flatMap((list) => flatten(list, usage, report));
  const documents = openLists(read);
  const hasParameters = Object.keys(options.parameters ?? {}).length > 0 || Boolean(options.parameterFiles?.length);
  if (!hasParameters && !documents.some(({ value }) => isTemplate(value))) return { documents, generated: {} };
  const processed = await processTemplates(documents, loading);
  return { ...processed, documents: openLists(processed.documents) };
}

function toManifest(document: Document, paths: ReadonlySet<string>, report: Report): Manifest | undefined {
  const source = document.template ?? document.source;
  resolveNulls(document.value);
  const object = identify(document, report);
  if (!object) return undefined;
  const file = fileOf(document);
  const chart = document.template?.split("/")[0];
  const manifest = {
    object,
    source,
    ...(file && paths.has(file) && { file }),
    ...(chart && { chart }),
    ...document.origin,
  };
  upgradeVersion(manifest, report);
  dropServerFields(object);
  for (const problem of [...checkStrings(manifest), ...checkRollbackRequests(manifest)]) report.problems.push(problem);
  return manifest;
}

function toManifests(documents: readonly Document[], { options, context, report, files }: Loading): Manifest[] {
  const paths = new Set(files.map(({ path }) => path));
  const all: Manifest[] = [];
  const valid: Manifest[] = [];
  const firstSources = new Map<string, string>();
  const isComplete = report.problems.length === 0;
  for (const document of documents) {
    const earlier = report.problems.length;
    const manifest = toManifest(document, paths, report);
    // Ciphertext is the cause of whatever else is wrong with its document.
    const cause =
      report.problems.length > earlier && ciphertextProblem(document.value, document.template ?? document.source);
    if (cause) report.problems.splice(earlier, Infinity, cause);
    if (!manifest) continue;
    if (!context.asKrane) dropRepeatedEnv(manifest, report);
    const key = keyOf({ namespace: context.namespace, ...idOf(manifest.object) });
    // A Helm hook that is left out of a deploy is no duplicate, since it may share its name with an ordinary object.
    const isCounted = !context.asKrane && manifest.object.metadata.name !== "" && !isIdleHook(manifest);
    const first = isCounted ? firstSources.get(key) : undefined;
    if (first !== undefined) {
      const message = `The same object is at both ${first} and ${document.source}`;
      report.problems.push({
        code: "duplicate-object",
        ...locationOf(manifest),
        message,
        hint: "Remove or rename one.",
      });
    } else if (isCounted) firstSources.set(key, document.source);
    all.push(manifest);
    if (report.problems.length === earlier) valid.push(manifest);
  }
  // An unknown container is reported only if every document was read, since it may be in one that was not.
  const sawAll = isComplete && all.length === documents.length;
  report.problems.push(...setImages(all, options.images ?? {}).filter(({ code }) => sawAll || code === "usage"));
  return valid;
}

/** Adds the Services and Ingresses that annotations ask for. */
function addExposed(manifests: Manifest[], { context, report }: Loading): Manifest[] {
  const asks = ({ object }: Manifest): boolean =>
    Object.keys(object.metadata.annotations ?? {}).some((key) => key.startsWith(EXPOSE));
  if (!manifests.some(asks)) return manifests;
  const exposed = withExposed(manifests, context.namespace);
  report.problems.push(...exposed.problems);
  report.warnings.push(...exposed.warnings);
  return exposed.manifests;
}

/** An override may ask for a Service, and may also be meant for one that was asked for. */
async function annotatedAndExposed(given: Manifest[], loading: Loading): Promise<Manifest[]> {
  const { options, context, report } = loading;
  const { overrides } = options;
  if (overrides === undefined) return addExposed(given, loading);
  const { applyOverrides, checkOverrides, unmatchedOverrides } = await import("./overrides.ts");
  checkOverrides(overrides);
  applyOverrides(given, overrides, context.namespace);
  const all = addExposed(given, loading);
  applyOverrides(all, overrides, context.namespace);
  // An override's object may be in a document that could not be read.
  if (report.problems.length === 0) report.warnings.push(...unmatchedOverrides(all, overrides, context.namespace));
  return all;
}

function noObjects({ files = [], kustomize = [], charts = [], objects, configFile }: InputOptions): Problem {
  const given = [...files, ...kustomize, ...charts.map(({ chart }) => chart)];
  const advice = configFile ? `Add sources to ${configFile}, or use -f.` : "Name a file or a folder with -f.";
  const hint = files.some(hasConfigName)
    ? { hint: "A release's settings are no manifests. Give the file to --config." }
    : given.length === 0 && !objects
      ? { hint: advice }
      : {};
  const source = given.length > 0 ? { source: given.join(", ") } : {};
  return { code: "no-objects", ...source, message: "There are no objects in the input", ...hint };
}

/** Refuses the manifests that are still encrypted. That follows the overrides, which may mark ciphertext as meant. */
function withoutCiphertext(manifests: readonly Manifest[], report: Report): Manifest[] {
  return manifests.filter(({ object, source }) => {
    const problem = ciphertextProblem(object, source);
    if (problem) report.problems.push(problem);
    return !problem;
  });
}

/** Loads the manifests. Bad input is never thrown: every problem is returned, beside the manifests that did load. */
export async function loadManifests(options: InputOptions, context: LoadContext = {}): Promise<Loaded> {
  const loading: Loading = {
    options,
    context,
    usage: noUsage(),
    report: emptyReport(),
    files: [],
    charts: [],
    encrypted: [],
    pausedAt: 0,
  };
  const { report, files, charts, encrypted } = loading;
  try {
    const { documents, generated } = await expand(await readSources(loading), loading);
    const manifests = withoutCiphertext(await annotatedAndExposed(toManifests(documents, loading), loading), report);
    if (manifests.length === 0 && report.problems.length === 0) report.problems.push(noObjects(options));
    return { manifests, ...report, generated, files, charts, encrypted };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return {
      manifests: [],
      warnings: report.warnings,
      problems: [...report.problems, ...error.problems],
      generated: {},
      files,
      charts,
      encrypted,
    };
  }
}
