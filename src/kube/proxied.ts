// Sends one GET to a pod or a Service through the API server's proxy, and tells its answer from the API server's own.
import { TYPES } from "../model/resource-type.ts";
import { at, textAt } from "../util/data.ts";
import { withSignals } from "./abort.ts";
import type { Client } from "./client.ts";
import type { Reply } from "./connection.ts";
import { objectPath } from "./paths.ts";
import type { ProxyReply, ProxyRequest } from "./types.ts";

const ERROR_BYTES = 16_384;
/** The few errors that the API server sends as plain text, and not as a Status. */
const PLAIN_ERRORS =
  /^(Too many requests, please try again later|The apiserver (is shutting down|hasn't been fully initialized)|This request caused apiserver to panic|Internal Server Error: "\/api\/v1\/namespaces\/|error trying to reach service)/;

/** A path as it goes after `proxy`, or undefined if it could lead out of the proxy, to the rest of the API. */
export function proxiedPath(path: string): string | undefined {
  const { pathname, search } = new URL(`http://target${path.startsWith("/") ? "" : "/"}${path}`);
  const climbs = /(^|\/|\\|%2f|%5c)(\.|%2e){2}($|\/|\\|%2f|%5c)/i;
  return climbs.test(path.split("?")[0] ?? "") || climbs.test(pathname) ? undefined : pathname + search;
}

/** The start of a body, as text. Reading stops once it has that many bytes. */
export async function readUpTo(body: AsyncIterable<Buffer>, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    if ((size += chunk.length) >= maxBytes) break;
  }
  return Buffer.concat(chunks).toString();
}

/** The message of an error that the API server, or something in front of it, made. Undefined for the target's own. */
export function apiServerError(
  { status, headers }: Pick<Reply, "status" | "headers">,
  body: string,
): string | undefined {
  if (status < 400) return undefined;
  try {
    const parsed: unknown = JSON.parse(body);
    if (at(parsed, "kind") === "Status" && at(parsed, "apiVersion") === "v1")
      return textAt(parsed, "message") ?? `the API server answered ${status}`;
  } catch {
    if (PLAIN_ERRORS.test(body)) return body.trim();
  }
  // The API server puts this header on all that passes through it.
  return headers["audit-id"] ? undefined : `something in front of the API server answered ${status}`;
}

export async function proxy(client: Client, request: ProxyRequest): Promise<ProxyReply> {
  const { kind, namespace, name, port, scheme = "http", maxBytes = 0 } = request;
  const rest = proxiedPath(request.path);
  if (rest === undefined) throw new Error(`the path ${JSON.stringify(request.path)} cannot have ".." in it`);
  const path = objectPath({ type: TYPES[kind], namespace, name: `${scheme}:${name}:${port}` }, "proxy") + rest;

  return withSignals([request.signal, client.closed], async (signal) => {
    const reply = await client.sendOnce({ path, accept: "*/*" }, signal);
    try {
      const { status } = reply;
      const wanted = status < 400 ? maxBytes : Math.max(maxBytes, ERROR_BYTES);
      const body = wanted > 0 ? await readUpTo(reply.body, wanted) : "";
      const message = apiServerError(reply, body);
      return message === undefined ? { from: "target", status, body } : { from: "api-server", status, message };
    } finally {
      reply.cancel();
    }
  });
}
