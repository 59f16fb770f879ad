// Tells a release's settings from the manifests that they lie among.
import { basename } from "node:path";
import { isFields } from "../../util/data.ts";
import { readText } from "../text.ts";
import { parseDocuments } from "../yaml.ts";

export function hasConfigName(path: string): boolean {
  return /^tiderun([.-].*)?\.ya?ml$/i.test(basename(path));
}

/**
 * Whether a file is a tiderun.yaml. The name is not enough: it is also a natural one for the controller's manifests,
 * which a deploy would prune if it left them out.
 */
async function isConfigFile(path: string): Promise<boolean> {
  if (!hasConfigName(path)) return false;
  // A file that cannot be read is reported when it is read as a manifest.
  const text = await readText(path).catch(() => "");
  const { documents, problems } = parseDocuments(text, path);
  if (problems.length > 0) return /^(release|sources):/m.test(text) && !text.includes("apiVersion");
  return documents.length > 0 && documents.every(({ value }) => isFields(value) && !value.apiVersion && !value.kind);
}

export async function withoutConfigFiles(paths: readonly string[]): Promise<string[]> {
  const areConfig = await Promise.all(paths.map(isConfigFile));
  return paths.filter((_, index) => !areConfig[index]);
}
