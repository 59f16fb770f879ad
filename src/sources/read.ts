// Reads a file, stdin or a program's output as documents.
import { setImmediate } from "node:timers/promises";
import { Refusal } from "../model/problem.ts";
import { isEncrypted } from "./ciphertext.ts";
import type { Loading } from "./loading.ts";
import { documentsOnce, once } from "./snapshot.ts";
import { readStream, readText } from "./text.ts";
import { RUBY_SCHEMA } from "./yaml-schema.ts";
import { type Document, documentsIn } from "./yaml.ts";

export const STDIN = "-";
const MAX_STRETCH_MS = 5;

/**
 * Parses a text's documents. It yields now and then, so that signals are heard and the cluster connection gets made.
 */
export async function readDocuments(text: string, name: string, loading: Loading): Promise<Document[]> {
  const documents: Document[] = [];
  const schema = loading.context.asKrane && !name.endsWith(".json") ? RUBY_SCHEMA : undefined;
  for (const document of documentsIn(text, name, loading.usage, loading.report, schema)) {
    documents.push(document);
    if (performance.now() - loading.pausedAt < MAX_STRETCH_MS) continue;
    await setImmediate();
    loading.context.signal?.throwIfAborted();
    loading.pausedAt = performance.now();
  }
  return documents;
}

/**
 * Parses another program's output. Empty output is refused even beside other files, or a deploy would prune what is
 * missing.
 */
export async function readOutput(text: string, source: string, loading: Loading): Promise<Document[]> {
  const { report } = loading;
  const earlier = report.problems.length;
  const documents = await readDocuments(text, source, loading);
  if (documents.length > 0 || report.problems.length > earlier) return documents;
  const hint = "Check the command that should have printed them.";
  throw new Refusal({ code: "no-objects", source, message: "There are no objects in the input", hint });
}

/** The text of a file, or of stdin for `-`. */
export function readTextOf(path: string, { options: { stdin }, context }: Loading): Promise<string> {
  return once(context, ["text", path], async () => {
    if (path !== STDIN) return readText(path, context.signal);
    if (stdin) return readStream(stdin, "stdin", context.signal);
    throw new Refusal({ code: "usage", message: 'The file "-" needs the option stdin' });
  });
}

async function parseAndDecrypt(path: string, loading: Loading): Promise<Document[]> {
  const { context, usage, report } = loading;
  const text = await readTextOf(path, loading);
  const earlier = report.problems.length;
  const documents = await readDocuments(text, path, loading);
  if (!documents.some(({ value }) => isEncrypted(value))) return documents;
  if (report.problems.length > earlier) return [];
  const { decrypt } = await import("./sops.ts");
  const parse = (plain: string): Document[] => [...documentsIn(plain, `${path} (decrypted)`, usage, report)];
  const decrypted = await decrypt({ path, text, documents }, parse, context.signal);
  for (const value of decrypted.encrypted) loading.encrypted.push(value);
  return decrypted.documents;
}

/** A file's documents, decrypted if SOPS has encrypted it. */
export function readFileDocuments(path: string, loading: Loading): Promise<Document[]> {
  return documentsOnce(loading, ["file", path], (own) => parseAndDecrypt(path, own));
}
