// Relates the files that a command was given to those that an earlier deploy read, perhaps from another checkout.
import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import type { Manifest } from "../model/object.ts";
import type { MissedFile } from "../plan/partial-input.ts";
import { isFolder, isInside, listFolder } from "./folder.ts";
import type { ReadFile } from "./options.ts";
import { readText } from "./text.ts";

export type GivenFiles = {
  /** The folders that were given, as they were typed. */
  folders: string[];
  /** The absolute paths from which a recorded file is looked for. The first holds all the others. */
  roots: string[];
  /** By absolute path. */
  read: ReadonlyMap<string, ReadFile>;
};

function commonFolder(folders: readonly string[]): string {
  let common = folders[0] ?? resolve();
  for (const folder of folders) while (!isInside(common, folder)) common = dirname(common);
  return common;
}

/** `paths` are the values of `-f`, and `read` the files that they stood for. */
export async function givenFilesOf(paths: readonly string[], read: readonly ReadFile[]): Promise<GivenFiles> {
  const named = paths.filter((path) => path !== "-");
  const areFolders = await Promise.all(named.map(isFolder));
  const roots = named.map((path, index) => (areFolders[index] ? resolve(path) : dirname(resolve(path))));
  return {
    folders: named.filter((_, index) => areFolders[index]),
    roots: [...new Set([commonFolder(roots), ...roots])],
    read: new Map(read.map((file) => [resolve(file.path), file])),
  };
}

/** The manifests with each `file` in the form that is recorded, which is the same wherever the checkout is. */
export function withPortableFiles<T extends Manifest>(
  manifests: readonly T[],
  { roots: [base = ""] }: GivenFiles,
): T[] {
  const files = new Set(manifests.flatMap(({ file }) => file ?? []));
  const portable = new Map([...files].map((file) => [file, relative(base, file).replaceAll(sep, "/")]));
  return manifests.map((manifest) => (manifest.file ? { ...manifest, file: portable.get(manifest.file) } : manifest));
}

async function missedAt(path: string, { folders, read }: GivenFiles): Promise<MissedFile | "read" | undefined> {
  const file = read.get(path);
  if (file) return file.isEmpty ? { path: file.path, why: "empty" } : "read";
  const folder = folders.find((one) => isInside(one, path));
  if (folder === undefined || !(await stat(path).catch(() => undefined))) return undefined;
  return { path: join(folder, relative(folder, path)), why: "unread" };
}

/**
 * What became of a file that an earlier deploy read. That deploy may have named it from another folder, so the longest
 * end of its path that leads to a file decides.
 */
export async function fateOf(recorded: string, given: GivenFiles): Promise<MissedFile | "read" | "gone"> {
  const names = recorded.split(/[/\\]/).filter((name) => !["", ".", ".."].includes(name));
  for (const start of names.keys()) {
    const found = await Promise.all(given.roots.map((root) => missedAt(join(root, ...names.slice(start)), given)));
    if (found.some((one) => one !== undefined)) return found.find((one) => typeof one === "object") ?? "read";
  }
  return "gone";
}

/** The files in those of the places that were not read. A folder that cannot be listed has none. */
export async function unreadFilesIn(places: readonly MissedFile[]): Promise<string[]> {
  const folders = places.filter(({ why }) => why === "unread");
  const options = { recursive: true, accept: () => true };
  return (await Promise.all(folders.map(({ path }) => listFolder(path, options).catch(() => [])))).flat();
}

/** Where a file that is gone has moved to: the one of `unread` that has its name, and mentions the object. */
export async function movedFile(
  recorded: string,
  object: string,
  unread: readonly string[],
): Promise<MissedFile | undefined> {
  for (const path of unread.filter((one) => basename(one) === basename(recorded)))
    if ((await readText(path).catch(() => "")).includes(object)) return { path, why: "unread" };
  return undefined;
}

/** The empty files, and the folders inside given ones from which nothing was read. With none, no file was missed. */
export async function placesMissed({ folders, read }: GivenFiles): Promise<MissedFile[]> {
  const files = [...read.values()];
  const missed = files.filter(({ isEmpty }) => isEmpty).map(({ path }): MissedFile => ({ path, why: "empty" }));
  const readFrom = [...new Set(files.map(({ path }) => dirname(path)))];
  for (const folder of folders) {
    for (const name of await readdir(folder).catch(() => [])) {
      const path = join(folder, name);
      const isUnread =
        !name.startsWith(".") && !read.has(resolve(path)) && !readFrom.some((one) => isInside(path, one));
      if (isUnread && (await isFolder(path))) missed.push({ path, why: "unread" });
    }
  }
  return missed;
}
