// The files that krane's -f means, in krane's order.
import { stat } from "node:fs/promises";
import { basename, dirname, relative, resolve, sep } from "node:path";
import { Refusal, refuseIfAny } from "../../model/problem.ts";
import { withoutConfigFiles } from "../../sources/config/recognise.ts";
import { isFolder, listFolder } from "../../sources/folder.ts";
import { emptyReport, noteRefusal } from "../../sources/report.ts";
import { unreadable } from "../../sources/text.ts";
import { groupBy, uniqueBy } from "../../util/data.ts";

export const STDIN = "-";

export type FileOptions = {
  files: readonly string[];
  recursive?: boolean;
  stdin?: AsyncIterable<Uint8Array | string>;
};

export const isEjson = (path: string): boolean => basename(path) === "secrets.ejson";
export const isErb = (path: string): boolean => path.endsWith(".erb");
const isTemplate = (path: string): boolean => /\.ya?ml(\.erb)?$/.test(path) || isEjson(path);

/** A folder's .json files are left alone, as they may be bindings. */
async function inFolder(folder: string, recursive = false): Promise<string[]> {
  const isPartial = (path: string): boolean => relative(folder, path).split(sep).includes("partials");
  const files = await listFolder(folder, { recursive, accept: (path) => isTemplate(path) && !isPartial(path) });
  if (files.length > 0) return files;
  const message = "The folder has no .yml, .yaml, .yml.erb or .yaml.erb file, and no secrets.ejson";
  throw new Refusal({ code: "no-objects", source: folder, message });
}

async function checkNamed(path: string): Promise<void> {
  await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (isTemplate(path) || path.endsWith(".json")) return;
  const message = "The name must end in .yml, .yaml, .yml.erb, .yaml.erb or .json, or be secrets.ejson";
  throw new Refusal({ code: "unreadable-input", source: path, message });
}

/** Folders as given, stdin, and then named files by path, those of one folder together. Each file comes once. */
export async function listFiles({ files, recursive }: FileOptions): Promise<string[]> {
  const report = emptyReport();
  const [contained, named]: [string[], string[]] = [[], []];
  for (const path of files.filter((file) => file !== STDIN)) {
    try {
      if (await isFolder(path)) contained.push(...(await inFolder(path, recursive)));
      else await checkNamed(path).then(() => named.push(path));
    } catch (error) {
      noteRefusal(report, error);
    }
  }
  refuseIfAny(report.problems);
  const sorted = [...groupBy(named.toSorted(), dirname).values()].flat();
  const all = [...contained, ...(files.includes(STDIN) ? [STDIN] : []), ...sorted];
  return uniqueBy(await withoutConfigFiles(all), (path) => (path === STDIN ? path : resolve(path)));
}
