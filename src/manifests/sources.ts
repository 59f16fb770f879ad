// Everything that the options point at, as documents.
import { resolve } from "node:path";
import { uniqueBy } from "../model/data.ts";
import { Refusal } from "../model/problem.ts";
import { isFolder, listFolder } from "./folder.ts";
import { spend, type Usage } from "./limits.ts";
import type { InputOptions, LoadContext } from "./options.ts";
import { noteRefusal, type Report } from "./report.ts";
import { readStream, readText } from "./text.ts";
import { freshTree } from "./tree.ts";
import { type Document, readDocuments } from "./yaml.ts";

/** One load in progress. */
export type Loading = { options: InputOptions; context: LoadContext; usage: Usage; report: Report };

const STDIN = "-";

async function orNothing<T>(report: Report, read: () => T[] | Promise<T[]>): Promise<T[]> {
  try {
    return await read();
  } catch (error) {
    noteRefusal(report, error);
    return [];
  }
}

async function filesAt(path: string, recursive: boolean | undefined): Promise<string[]> {
  if (path === "") throw new Refusal({ code: "usage", message: "A file's name is empty" });
  if (path === STDIN || !(await isFolder(path))) return [path];
  const files = await listFolder(path, { recursive });
  if (files.length > 0) return files;
  const message = "There are no objects here: the folder has no .yaml, .yml or .json file";
  const hint = recursive ? {} : { hint: "The folders inside it are read only with -R." };
  throw new Refusal({ code: "no-objects", source: path, message, ...hint });
}

async function readStdin({ options, context, usage, report }: Loading): Promise<Document[]> {
  if (!options.stdin) throw new Refusal({ code: "usage", message: 'The file "-" needs the option stdin' });
  const earlier = report.problems.length;
  const documents = readDocuments(await readStream(options.stdin, "stdin", context.signal), "stdin", usage, report);
  if (documents.length > 0 || report.problems.length > earlier) return documents;
  // Even beside other files: going on would prune all that the failed command should have printed.
  const hint = "Check the command that feeds it.";
  throw new Refusal({ code: "no-objects", source: "stdin", message: "There are no objects in the input", hint });
}

export async function readSources(loading: Loading): Promise<Document[]> {
  const { options, context, usage, report } = loading;
  const listed: string[][] = [];
  for (const path of options.files ?? []) listed.push(await orNothing(report, () => filesAt(path, options.recursive)));
  const paths = uniqueBy(listed.flat(), (path) => (path === STDIN ? path : resolve(path)));

  const readFile = async (path: string): Promise<Document[]> => {
    if (path === STDIN) return readStdin(loading);
    return readDocuments(await readText(path, context.signal), path, usage, report);
  };

  const documents: Document[][] = [];
  for (const path of paths) {
    context.signal?.throwIfAborted();
    documents.push(await orNothing(report, () => readFile(path)));
  }
  spend(usage, "objects", options.objects?.length ?? 0, "objects");
  for (const [index, object] of (options.objects ?? []).entries()) {
    const source = `objects[${index}]`;
    documents.push(await orNothing(report, () => [{ value: freshTree(object, source, usage), source }]));
  }
  return documents.flat();
}
