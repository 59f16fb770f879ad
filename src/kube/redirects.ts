// Follows the redirects that keep a request's method and body, as a front end gives when it hands over to another.
import { Unreachable } from "../model/problem.ts";
import { untilAborted } from "./abort.ts";
import { ConnectionError, type HttpRequest, type Reply } from "./connection.ts";
import { proxyFor } from "./proxy.ts";
import type { ClientCertificate, ResolvedContext } from "./resolve-context.ts";
import { openTransport, type Transport } from "./transport.ts";

const MAX_REDIRECTS = 10;

function targetOf({ status, headers: { location } }: Reply, from: string): URL | undefined {
  const isRedirect = (status === 307 || status === 308) && location && URL.canParse(location, from);
  return isRedirect ? new URL(location, from) : undefined;
}

/** The path of a request through the API server's proxy, without any prefix of the server's. */
const PROXY_PATH = /\/api\/v1\/namespaces\/[^/]+\/(?:services|pods)\/[^/]+\/proxy(?:\/[^?]*)?/;

/**
 * Whether a redirect comes from something behind the API server, such as a pod, and not from a front end. It is not
 * followed, because a pod must not choose what is requested with the account's rights.
 */
function isFromBackend({ path }: HttpRequest, { headers }: Reply, target: URL): boolean {
  // The API server puts this header on all that passes through it.
  if (headers["audit-id"]) return true;
  // A front end may strip that header, but its own redirects keep the path.
  const proxied = PROXY_PATH.exec(path)?.[0];
  return proxied !== undefined && PROXY_PATH.exec(target.pathname)?.[0] !== proxied;
}

/** Opens a transport to the server, which opens others to wherever the server redirects. */
export async function openRedirectingTransport(
  resolved: ResolvedContext,
  env: NodeJS.ProcessEnv,
  closed: AbortSignal,
): Promise<Transport> {
  const { server, cluster } = resolved;
  const first = await openTransport(resolved, closed);
  const transports = new Map([[server.origin, Promise.resolve(first)]]);
  const opened = [first];

  // Another port is the same host, since a certificate vouches for a name and not for a port.
  const isOwnHost = (target: URL): boolean => target.hostname === server.hostname;

  function deadEnd(where: string, code: "unreachable" | "credentials" = "unreachable"): Unreachable {
    const hint = "If that is the API server, give its address as the server. If not, check the front end.";
    return new Unreachable({ code, message: `the API server at ${server.origin} redirects ${where}`, hint });
  }

  async function open(target: URL, certificate: ClientCertificate | undefined): Promise<Transport> {
    const route = { server: new URL(target.origin), proxy: proxyFor(target, cluster["proxy-url"], env), certificate };
    const name = isOwnHost(target) ? cluster["tls-server-name"] : "";
    const transport = await openTransport(
      { ...resolved, ...route, cluster: { ...cluster, "tls-server-name": name } },
      closed,
    );
    opened.push(transport);
    return transport;
  }

  async function sendTo(target: URL, request: HttpRequest, own: ClientCertificate | undefined): Promise<Reply> {
    if (target.protocol !== "https:" && target.protocol !== server.protocol)
      throw deadEnd(`to ${target.protocol}//${target.host}, which is not HTTPS`);
    const { authorization: _, ...anonymous } = request.headers;
    const [headers, certificate] = isOwnHost(target) ? [request.headers, own] : [anonymous, undefined];
    const opening = transports.get(target.origin) ?? open(target, certificate);
    transports.set(target.origin, opening);
    const transport = await untilAborted(opening, request.signal);
    const path = target.pathname + target.search;
    const reply = await transport.send({ ...request, path, headers }, certificate).catch((error: unknown) => {
      if (!(error instanceof ConnectionError)) throw error;
      const reason = `${error.message}, after a redirect to ${target.origin}`;
      throw new ConnectionError(error.progress, { code: error.code, reason });
    });
    if (isOwnHost(target) || (reply.status !== 401 && reply.status !== 403)) return reply;
    // This refusal says nothing of the account's rights, so it must not pass for an object that may not be read.
    reply.cancel();
    throw deadEnd(`to ${target.origin}, which wants credentials. They are not sent to another host`, "credentials");
  }

  async function send(request: HttpRequest, certificate: ClientCertificate | undefined): Promise<Reply> {
    let reply = await first.send(request, certificate);
    for (let count = 0, from = server.origin + request.path; ; count++) {
      const target = targetOf(reply, from);
      if (!target || isFromBackend(request, reply, target)) return reply;
      reply.cancel();
      if (count === MAX_REDIRECTS) throw deadEnd(`more than ${MAX_REDIRECTS} times`);
      reply = await sendTo(target, request, certificate);
      from = target.href;
    }
  }

  return { send, hasPings: () => opened.every((transport) => transport.hasPings()) };
}
