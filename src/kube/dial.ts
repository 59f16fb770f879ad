import { once } from "node:events";
import net, { isIP, type Socket } from "node:net";
import tls, { type SecureContext } from "node:tls";
import { onAbort, untilAborted, withSignals } from "./abort.ts";
import { ConnectionError } from "./connection.ts";
import type { ResolvedContext } from "./resolve-context.ts";
import { hostOf, portOf } from "./proxy.ts";

const DIAL_TIMEOUT = 10_000;

export type DialOptions = { secureContext: () => SecureContext; protocols: string[]; signal: AbortSignal };

/** Opens a socket to the server, through any proxy, and finishes the TLS handshake. */
export async function dial(resolved: ResolvedContext, options: DialOptions): Promise<Socket> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(new Error("the connection timed out")), DIAL_TIMEOUT);
  try {
    return await withSignals([options.signal, deadline.signal], (signal) =>
      untilAborted(open(resolved, { ...options, signal }), signal),
    );
  } catch (error) {
    throw new ConnectionError("no-connection", error);
  } finally {
    clearTimeout(timer);
  }
}

async function open({ server, proxy, cluster }: ResolvedContext, options: DialOptions): Promise<Socket> {
  const { signal } = options;
  const host = hostOf(server);
  // The tunnel is imported lazily, because its node:http takes about 30 ms to load on Node 22.
  const plain = proxy
    ? await (await import("./tunnel.ts")).tunnel(proxy, server, signal)
    : net.connect({ host, port: portOf(server) });
  destroyOnAbort(plain.setNoDelay(true), signal);
  if (plain.connecting) await once(plain, "connect", { signal });
  if (server.protocol === "http:") return plain;

  const name = cluster["tls-server-name"] || host;
  const secure = tls.connect({
    socket: plain,
    host: name,
    servername: isIP(name) ? undefined : name,
    secureContext: options.secureContext(),
    ALPNProtocols: options.protocols,
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
  });
  destroyOnAbort(secure, signal);
  await once(secure, "secureConnect", { signal });
  return secure;
}

function destroyOnAbort(socket: Socket, signal: AbortSignal): void {
  // This listener keeps an error on an idle socket from ending the process. Whoever uses the socket still gets it.
  socket.on("error", () => {});
  onAbort(signal, () => socket.destroy());
}
