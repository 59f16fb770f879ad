// Lets several loads read each source once, so that they all see it as it was at first.
import { type InputUsage, noUsage, spend } from "./limits.ts";
import type { LoadContext } from "./options.ts";
import type { Loading } from "./loading.ts";
import { emptyReport, noteRefusal } from "./report.ts";
import type { Document } from "./yaml.ts";

/** What `read` gave the first time that the snapshot was asked for this key. The caller must not change it. */
export function once<T>({ snapshot }: LoadContext, key: readonly unknown[], read: () => Promise<T>): Promise<T> {
  const name = JSON.stringify(key);
  const value = (snapshot?.get(name) as Promise<T> | undefined) ?? read();
  snapshot?.set(name, value);
  return value;
}

/** The same for a source's documents, and all that reading them adds to a load. Each load gets its own copy. */
export async function documentsOnce(
  loading: Loading,
  key: readonly unknown[],
  read: (own: Loading) => Promise<Document[]>,
): Promise<Document[]> {
  if (!loading.context.snapshot) return read(loading);
  const first = await once(loading.context, key, async () => {
    const added = { usage: noUsage(), report: emptyReport(), files: [], encrypted: [] };
    const documents = await read({ ...loading, ...added }).catch((error: unknown) => {
      noteRefusal(added.report, error);
      return [];
    });
    return { ...added, documents };
  });
  const { usage, report, files, encrypted, documents } = structuredClone(first);
  for (const limit of Object.keys(usage) as (keyof InputUsage)[])
    spend(loading.usage, limit, usage[limit], documents[0]?.source ?? "the input");
  for (const problem of report.problems) loading.report.problems.push(problem);
  for (const warning of report.warnings) loading.report.warnings.push(warning);
  for (const file of files) loading.files.push(file);
  for (const value of encrypted) loading.encrypted.push(value);
  return documents;
}
