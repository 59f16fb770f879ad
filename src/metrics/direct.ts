// Sends a request to a Prometheus that has a URL. No redirect is followed, so the token goes to that URL alone.
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { agentFor } from "../kube/agent.ts";
import { readUpTo } from "../kube/proxied.ts";

type Options = { token: string | undefined; maxBytes: number; signal: AbortSignal };

/** `path` has its query string, and goes after the path of `base`. */
export async function askUrl(
  base: string,
  path: string,
  { token, maxBytes, signal }: Options,
): Promise<{ status: number; body: string }> {
  if (!URL.canParse(base) || !/^https?:/i.test(base)) throw new Error("its address is not an http or https URL");
  const { origin, pathname, searchParams } = new URL(base);
  const url = new URL(origin + pathname.replace(/\/+$/, "") + path);
  for (const [name, value] of searchParams) url.searchParams.append(name, value);
  const headers = { "user-agent": "tiderun", ...(token && { authorization: `Bearer ${token}` }) };
  // Node's own agent keeps the connection open from one look to the next.
  const agent = (await agentFor(url)) || undefined;
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    (url.protocol === "https:" ? https : http).get(url, { headers, agent, signal }, resolve).on("error", reject);
  });
  return { status: reply.statusCode ?? 0, body: await readUpTo(reply, maxBytes) };
}
