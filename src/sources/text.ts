import { createReadStream, readFileSync, statSync } from "node:fs";
import { addAbortSignal, Readable } from "node:stream";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { Refusal } from "../model/problem.ts";
import { textAt } from "../util/data.ts";
import { LIMITS, pastLimit } from "./limits.ts";

/** Decodes UTF-8, or UTF-16 with a byte order mark. Throws a Refusal for anything else. */
export function decodeText(bytes: Uint8Array, name: string): string {
  const encoding = getBOMEncoding(bytes) ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const message = `The file is not ${encoding.toUpperCase()} text`;
    throw new Refusal({ code: "unreadable-input", source: name, message, hint: "Save it as UTF-8." });
  }
}

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "There is no such file or folder",
  ENOTDIR: "A part of the path is not a folder",
  EISDIR: "This is a folder, and a file is needed",
  EACCES: "Permission to read it is denied",
  ELOOP: "Its symbolic links form a loop",
};

export function unreadable(path: string, error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const message =
    CAUSES[textAt(error, "code") ?? ""] ?? `It cannot be read: ${textAt(error, "message") ?? "unknown error"}`;
  const hint = /^https?:\/\//.test(path)
    ? { hint: "URLs are not fetched. Download the file, or pipe it to -f -." }
    : {};
  return new Refusal({ code: "unreadable-input", source: path, message, ...hint });
}

export async function readStream(
  stream: AsyncIterable<Uint8Array | string>,
  name: string,
  signal?: AbortSignal,
): Promise<string> {
  const readable = stream instanceof Readable ? stream : Readable.from(stream);
  const input: AsyncIterable<Uint8Array | string> = signal ? addAbortSignal(signal, readable) : readable;
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of input) {
      const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
      size += bytes.length;
      if (size > LIMITS.fileBytes) throw pastLimit("fileBytes", name);
      chunks.push(bytes);
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw unreadable(name, error);
  }
  return decodeText(Buffer.concat(chunks), name);
}

/** Reads a file as text. Throws a Refusal that names the path. */
export async function readText(path: string, signal?: AbortSignal): Promise<string> {
  try {
    // The reads are synchronous, which is many times faster for a thousand small files. Parsing blocks for longer
    // anyway.
    const stats = statSync(path);
    // A pipe, as from `-f <(command)`, has no size to check beforehand.
    if (!stats.isFile()) return await readStream(createReadStream(path), path, signal);
    if (stats.size > LIMITS.fileBytes) throw pastLimit("fileBytes", path);
    return decodeText(readFileSync(path), path);
  } catch (error) {
    signal?.throwIfAborted();
    throw unreadable(path, error);
  }
}
