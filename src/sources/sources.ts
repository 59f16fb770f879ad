// Reads everything that the options point at, as documents.
import { basename, relative, resolve, sep } from "node:path";
import { Refusal } from "../model/problem.ts";
import { uniqueBy } from "../util/data.ts";
import { withoutConfigFiles } from "./config/recognise.ts";
import { isFolder, isInside, isManifestFile, listFolder } from "./folder.ts";
import { buildKustomization } from "./kustomize.ts";
import { withOrigins } from "./kustomize-origins.ts";
import { spend } from "./limits.ts";
import type { Loading } from "./loading.ts";
import type { InputOptions } from "./options.ts";
import { readFileDocuments, readOutput, readTextOf, STDIN } from "./read.ts";
import { noteRefusal, type Report } from "./report.ts";
import { documentsOnce, once } from "./snapshot.ts";
import { readText } from "./text.ts";
import { freshTree } from "./tree.ts";
import { type Document, documentsIn } from "./yaml.ts";

async function orNothing<T>(report: Report, read: () => T[] | Promise<T[]>): Promise<T[]> {
  try {
    return await read();
  } catch (error) {
    noteRefusal(report, error);
    return [];
  }
}

/** The files that a `-f` stands for. */
export async function filesAt(path: string, options: InputOptions): Promise<string[]> {
  const { partialsDir, configFile = [], ignoredFiles = [], charts = [] } = options;
  const recursive = typeof options.recursive === "object" ? options.recursive.includes(path) : options.recursive;
  if (path === "") throw new Refusal({ code: "usage", message: "A file's name is empty" });
  if (path === STDIN || !(await isFolder(path))) return [path];
  const isPartial = (file: string): boolean => {
    const folders = relative(path, file).split(sep).slice(0, -1);
    const isInPartialsDir = partialsDir !== undefined && resolve(file).startsWith(resolve(partialsDir) + sep);
    return folders.includes("partials") || (folders.length > 0 && isInPartialsDir);
  };
  const accept = (file: string): boolean =>
    isManifestFile(file) || basename(file) === "secrets.ejson" || (/\.ya?ml\.erb$/i.test(file) && !isPartial(file));
  const others = [configFile, ignoredFiles, ...charts.map(({ chart, values = [] }) => [chart, ...values])]
    .flat()
    .map((one) => resolve(one));
  const isOtherInput = (file: string): boolean =>
    others.some((other) => other !== resolve(path) && isInside(resolve(path), other) && isInside(other, file));
  const files = await listFolder(path, { recursive, accept: (file) => accept(file) && !isOtherInput(file) });
  if (files.length > 0) return files;
  const message = "There are no objects here: the folder has no .yaml, .yml or .json file";
  const hint = recursive
    ? {}
    : { hint: `The folders inside it are read only with ${options.configFile ? "recursive: true" : "-R"}.` };
  throw new Refusal({ code: "no-objects", source: path, message, ...hint });
}

async function readStdin(loading: Loading): Promise<Document[]> {
  return readOutput(await readTextOf(STDIN, loading), "stdin", loading);
}

async function readEjson(path: string, loading: Loading): Promise<Document[]> {
  const { context, usage, report } = loading;
  const text = await readTextOf(path, loading);
  if (!context.ejsonKeys) {
    const message = "The file is left out, as the key that decrypts it is in the cluster";
    const hint = "If this output is deployed, give the file to that deploy too, or its Secrets will be pruned.";
    report.warnings.push({ code: "ignored-input", source: path, message, hint });
    return [];
  }
  const { decryptSecrets } = await import("./ejson.ts");
  const earlier = report.problems.length;
  const [document = { value: undefined, source: path }, second] = documentsIn(text, path, usage, report);
  if (second)
    throw new Refusal({ code: "invalid-ejson", source: second.source, message: "A second document starts here" });
  return report.problems.length > earlier ? [] : decryptSecrets(document, context.ejsonKeys, report);
}

async function readErb(
  paths: readonly string[],
  { options, context, usage, report, files }: Loading,
): Promise<Document[]> {
  const { renderErb } = await import("./erb/render.ts");
  const { signal } = context;
  const templates = [];
  for (const name of paths) {
    templates.push(...(await orNothing(report, async () => [{ name, text: await readText(name, signal) }])));
  }
  for (const { name, text } of templates) files.push({ path: name, isEmpty: text.trim() === "" });
  return (await renderErb(templates, { ...options, signal })).flatMap((rendered) => {
    if ("text" in rendered) return [...documentsIn(rendered.text, `${rendered.name} (rendered)`, usage, report)];
    report.problems.push(rendered.problem);
    return [];
  });
}

async function readKustomization(folder: string, loading: Loading): Promise<Document[]> {
  const text = await buildKustomization(folder, loading.context.signal);
  return withOrigins(folder, await readOutput(text, `${folder} (built)`, loading));
}

async function readFile(path: string, loading: Loading): Promise<Document[]> {
  if (path === STDIN) return documentsOnce(loading, ["stdin"], readStdin);
  const isEjson = /\.ejson$/i.test(path);
  const documents = isEjson ? await readEjson(path, loading) : await readFileDocuments(path, loading);
  loading.files.push({ path, isEmpty: !isEjson && documents.length === 0 });
  return documents;
}

function isErb(path: string): boolean {
  return /\.erb$/i.test(path);
}

export async function readSources(loading: Loading): Promise<Document[]> {
  const { options, context, usage, report } = loading;
  const { files, recursive, charts } = options;
  const listed: string[][] = [];
  for (const path of files ?? [])
    listed.push(
      await orNothing(report, () =>
        once(context, ["folder", path, recursive, charts], async () =>
          withoutConfigFiles(await filesAt(path, options)),
        ),
      ),
    );
  const paths = uniqueBy(listed.flat(), (path) => (path === STDIN ? path : resolve(path)));
  const erbPaths = paths.filter(isErb);
  const folders = uniqueBy(options.kustomize ?? [], (folder) => resolve(folder));
  spend(usage, "objects", options.objects?.length ?? 0, "objects");

  const readers = [
    ...paths.filter((path) => !isErb(path)).map((path) => () => readFile(path, loading)),
    ...(erbPaths.length > 0
      ? [() => documentsOnce(loading, ["erb", erbPaths, context.isSecond], (own) => readErb(erbPaths, own))]
      : []),
    ...folders.map(
      (folder) => () => documentsOnce(loading, ["kustomize", folder], (own) => readKustomization(folder, own)),
    ),
    ...(options.objects ?? []).map((object, index) => (): Document[] => {
      const source = `objects[${index}]`;
      return [{ value: freshTree(object, source, usage), source }];
    }),
  ];
  const documents: Document[][] = [];
  for (const read of readers) {
    context.signal?.throwIfAborted();
    documents.push(await orNothing(report, read));
  }
  // Charts come last, so that they see the CRDs of the other sources.
  for (const chart of options.charts ?? []) {
    const { readChart } = await import("./chart/render.ts");
    documents.push(await orNothing(report, () => readChart(chart, loading, documents.flat())));
  }
  return documents.flat();
}
