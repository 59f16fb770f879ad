// Reading the server's replies.
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { Status } from "kubernetes-types/meta/v1.js";
import { MASK } from "../model/redact.ts";
import { type Fields, isFields } from "../util/data.ts";
import { fromJson } from "../util/json.ts";
import { ApiError } from "./api-error.ts";
import { ConnectionError, type Reply } from "./connection.ts";

/** A shorter credential is a placeholder such as `unused`, and masking it would garble the server's own words. */
const SHORTEST_CREDENTIAL = 12;

async function readText({ headers, body }: Reply): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  const bytes = Buffer.concat(chunks);
  if (headers["content-encoding"] !== "gzip") return bytes.toString();
  try {
    return (await promisify(gunzip)(bytes, { chunkSize: 2 ** 20 })).toString();
  } catch (error) {
    throw new ConnectionError("sent", error);
  }
}

/** Parses a JSON object, or returns undefined. The parser's own error would quote the text, which may be a Secret. */
function parseFields(text: string): Fields | undefined {
  try {
    const value = fromJson(text);
    return isFields(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function parseObject(text: string): Fields {
  const fields = parseFields(text);
  if (!fields) throw new ConnectionError("sent", "the reply is not the JSON of a Kubernetes API server");
  return fields;
}

export async function readObject(reply: Reply): Promise<Fields> {
  return parseObject(await readText(reply));
}

/** Masks the credential of an Authorization header. A front end may quote the one that it turns down. */
export function withoutCredential(text: string, authorization: string | undefined): string {
  const credential = authorization?.replace(/^\S+ /, "") ?? "";
  return credential.length < SHORTEST_CREDENTIAL ? text : text.replaceAll(credential, MASK);
}

export async function readApiError(reply: Reply, authorization?: string): Promise<ApiError> {
  const { status } = reply;
  const text = withoutCredential((await readText(reply)).trim(), authorization);
  const fields = parseFields(text);
  if (fields?.kind === "Status") return new ApiError(status, fields as Status);
  // node:http is imported only on this rare path, because it takes about 30 ms to load on Node 22.
  const { STATUS_CODES } = await import("node:http");
  const summary = `${status} ${STATUS_CODES[status] ?? ""}`.trim();
  // A gateway's own 404 must not pass for the news that an object is gone.
  if ((status === 404 && text !== "404 page not found" && !Array.isArray(fields?.paths)) || status < 400) {
    throw new ConnectionError("turned-away", `something other than a Kubernetes API server answered ${summary}`);
  }
  const readable = text && !text.startsWith("<");
  return new ApiError(status, { message: readable ? text.slice(0, 500) : `the server answered ${summary}` });
}

/** The texts of the Warning headers, which Node has joined with commas and read as Latin-1. */
export function warningsOf({ headers: { warning } }: Pick<Reply, "headers">): string[] {
  if (!warning) return [];
  const quoted = Buffer.from(warning, "latin1")
    .toString()
    .matchAll(/299 \S+ "([^"\\]*(?:\\.[^"\\]*)*)"/g);
  return Array.from(quoted, ([, text = ""]) => text.replaceAll(/\\(.)/g, "$1"));
}
