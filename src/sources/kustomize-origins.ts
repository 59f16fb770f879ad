// Finds the file that each of kustomize's objects was first written in, by following the kustomization's local resources.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { Refusal } from "../model/problem.ts";
import { at, itemsAt, textAt } from "../util/data.ts";
import { isFolder } from "./folder.ts";
import { readText } from "./text.ts";
import { type Document, parseDocuments } from "./yaml.ts";

/** An object's `Kind`, its names before and after the overlays' prefixes and suffixes, and where it is. */
type Origin = { kind: string; name: string; renamed: string; namespace?: string | undefined; source: string };

const FILE_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const GENERATORS = { configMapGenerator: "ConfigMap", secretGenerator: "Secret" };

/** The kustomization's own file, or the folder if it has none. */
export function kustomizationIn(folder: string): string {
  return FILE_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path)) ?? folder;
}

/** A file that cannot be read has none. It is a remote resource, or kustomize has reported it. */
async function documentsAt(path: string): Promise<Document[]> {
  try {
    return parseDocuments(await readText(path), path).documents;
  } catch (error) {
    if (error instanceof Refusal) return [];
    throw error;
  }
}

async function originsAt(path: string, within: readonly string[]): Promise<Origin[]> {
  if (within.includes(resolve(path))) return [];
  if (!(await isFolder(path))) {
    return (await documentsAt(path)).map(({ value, source }) => {
      const [kind = "", name = ""] = [textAt(value, "kind"), textAt(value, "metadata", "name")];
      return { kind, name, renamed: name, namespace: textAt(value, "metadata", "namespace"), source };
    });
  }
  const source = kustomizationIn(path);
  const { value } = (await documentsAt(source))[0] ?? {};
  const entries = ["resources", "bases", "components"].flatMap((field) => at(value, field) ?? []).map(String);
  const inner = await Promise.all(entries.map((entry) => originsAt(join(path, entry), [...within, resolve(path)])));
  const generated = Object.entries(GENERATORS).flatMap(([field, kind]) =>
    itemsAt(value, field).map(({ name }): Origin => ({ kind, name: String(name), renamed: String(name), source })),
  );
  const [prefix = "", suffix = "", namespace] = ["namePrefix", "nameSuffix", "namespace"].map((key) =>
    textAt(value, key),
  );
  return [...inner.flat(), ...generated].map((origin) => ({
    ...origin,
    renamed: prefix + origin.renamed + suffix,
    namespace: namespace ?? origin.namespace,
  }));
}

/** The built documents, each with its own file and line as its source. One that cannot be traced gets the kustomization's. */
export async function withOrigins(folder: string, built: readonly Document[]): Promise<Document[]> {
  const origins = await originsAt(folder, []);
  const byName = new Map<string, string>();
  // Later entries win. Kustomize does not rename every kind, so the name as written counts too.
  for (const { kind, name, source } of origins) byName.set(`${kind}/${name}`, source);
  for (const { kind, renamed, source } of origins) byName.set(`${kind}/${renamed}`, source);
  for (const { kind, renamed, namespace, source } of origins) byName.set(`${kind}/${renamed}/${namespace}`, source);
  const fallback = kustomizationIn(folder);
  return built.map(({ value }) => {
    const name = `${textAt(value, "kind")}/${textAt(value, "metadata", "name")}`;
    const keys = [`${name}/${textAt(value, "metadata", "namespace")}`, name, name.replace(/-\w{10}$/, "")];
    return { value, source: keys.map((key) => byName.get(key)).find(Boolean) ?? fallback, origin: { built: true } };
  });
}
