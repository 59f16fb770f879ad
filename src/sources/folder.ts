import { readdir, realpath, stat } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { unreadable } from "./text.ts";

/** Names to skip: Git's store, SOPS's settings, macOS and Emacs side files, and a mounted ConfigMap's second copy of each file. */
const IGNORED_NAMES = /^(\.git$|\.sops\.ya?ml$|\._|\.#|\.\.)/;

export function isManifestFile(path: string): boolean {
  return /\.(ya?ml|json)$/i.test(path);
}

export function isInside(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== "..";
}

/** Whether a path is a folder. A missing one gives false, and is reported when it is read. */
export function isFolder(path: string): Promise<boolean> {
  return stat(path).then(
    (stats) => stats.isDirectory(),
    () => false,
  );
}

/** The paths of a folder's files, sorted by name. Follows links, and throws a Refusal for what it cannot list. */
export async function listFolder(
  folder: string,
  { recursive = false, accept = isManifestFile }: { recursive?: boolean; accept?: (path: string) => boolean } = {},
): Promise<string[]> {
  const visited = new Set<string>();
  const files: string[] = [];

  async function visit(parent: string): Promise<void> {
    const [real, entries] = await Promise.all([realpath(parent), readdir(parent, { withFileTypes: true })]).catch(
      (error: unknown) => Promise.reject(unreadable(parent, error)),
    );
    if (visited.has(real)) return;
    visited.add(real);
    for (const entry of entries.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      if (IGNORED_NAMES.test(entry.name)) continue;
      const path = join(parent, entry.name);
      if (entry.isSymbolicLink() ? await isFolder(path) : entry.isDirectory()) {
        if (recursive) await visit(path);
      } else if (accept(path)) files.push(path);
    }
  }

  await visit(folder);
  return files;
}
