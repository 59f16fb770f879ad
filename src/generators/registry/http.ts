// Requests to a registry and to the hosts that it sends us to.
import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { withTimeLimit } from "../../kube/abort.ts";
import { agentFor, isLoopback } from "../../kube/agent.ts";
import { systemClock } from "../../kube/runtime.ts";
import { Refusal } from "../../model/problem.ts";
import { textAt } from "../../util/data.ts";

export type RegistryRequest = { url: URL; accept?: string; authorization?: string; form?: URLSearchParams };

/** A response. `url` is where it came from, after any redirects. */
export type RegistryResponse = { url: URL; status: number; headers: IncomingHttpHeaders; body: Buffer };

const MAX_REDIRECTS = 5;
const MAX_BYTES = 8 * 1024 * 1024;
const TIMEOUT = 20_000;

/** Whether a URL may be requested. Only a registry on this machine may use plain HTTP, and only to this machine. */
export function isAllowed(url: URL, registry: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url) && isLoopback(registry));
}

export function badAnswer(message: string): Refusal {
  return new Refusal({ code: "registry-error", message });
}

async function exchange(
  { url, accept, authorization, form }: RegistryRequest,
  signal: AbortSignal,
): Promise<RegistryResponse> {
  const headers = {
    "user-agent": "tiderun",
    ...(accept && { accept }),
    ...(authorization && { authorization }),
    ...(form && { "content-type": "application/x-www-form-urlencoded" }),
  };
  const options = { method: form ? "POST" : "GET", headers, signal, agent: await agentFor(url) };
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    (url.protocol === "https:" ? https : http).request(url, options, resolve).on("error", reject).end(form?.toString());
  });
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of reply as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BYTES) throw badAnswer(`${url.host} answered with more than ${MAX_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return { url, status: reply.statusCode ?? 0, headers: reply.headers, body: Buffer.concat(chunks) };
}

/** Thrown when the server does not speak TLS. */
export class NotTls extends Refusal {}

async function attempt(request: RegistryRequest, signal: AbortSignal | undefined): Promise<RegistryResponse> {
  try {
    return await withTimeLimit({ clock: systemClock, signal }, TIMEOUT, (limit) => exchange(request, limit));
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof Refusal) throw error;
    const { host } = request.url;
    const [code, cause = ""] = [textAt(error, "code"), textAt(error, "message")];
    if (code === "EPROTO" && /wrong version number|packet length too long/.test(cause)) {
      const message = `${host} does not speak TLS, and plain HTTP is only for a registry on this machine`;
      throw new NotTls({ code: "registry-unreachable", message });
    }
    const reason =
      error instanceof DOMException && error.name === "TimeoutError"
        ? `no answer in ${TIMEOUT / 1000}s`
        : cause || code;
    const advice = /CERT|VERIFY/.test(code ?? "") ? ". To trust a private CA, set NODE_EXTRA_CA_CERTS" : "";
    throw new Refusal({ code: "registry-unreachable", message: `${host} cannot be reached: ${reason}${advice}` });
  }
}

/** Sends a request, and follows redirects. Credentials are dropped once one leaves the origin. */
export async function send(first: RegistryRequest, registry: URL, signal?: AbortSignal): Promise<RegistryResponse> {
  let request = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const { url, accept } = request;
    if (!isAllowed(url, registry)) {
      const message = `${registry.host} points to ${url.protocol}//${url.host}, and plain HTTP is only for this machine`;
      throw new Refusal({ code: "registry-unreachable", message });
    }
    const reply = await attempt(request, signal);
    const { location } = reply.headers;
    if (![301, 302, 303, 307, 308].includes(reply.status) || !location || !URL.canParse(location, url.href))
      return reply;
    const next = new URL(location, url);
    request = next.origin === url.origin ? { ...request, url: next } : { url: next, accept };
  }
  throw badAnswer(`${registry.host} redirects more than ${MAX_REDIRECTS} times`);
}

/** Parses JSON, or returns undefined. The parser's message is dropped, because it quotes what may be a password. */
export function jsonIn(text: string | Buffer): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    return undefined;
  }
}
