// Keeps a connection to the server open: one as a rule, and more only while the server's limit on streams is reached.
import { setImmediate } from "node:timers/promises";
import { createSecureContext, type SecureContext, TLSSocket } from "node:tls";
import { textAt } from "../util/data.ts";
import { onAbort, untilAborted } from "./abort.ts";
import { dial } from "./dial.ts";
import { http2Connection } from "./http2-connection.ts";
import { badKubeconfig } from "./kubeconfig.ts";
import type { HttpRequest, Connection, Reply } from "./connection.ts";
import type { ClientCertificate, ResolvedContext } from "./resolve-context.ts";

export type Transport = {
  send: (request: HttpRequest, certificate: ClientCertificate | undefined) => Promise<Reply>;
  /** Whether the connection notices by itself that it has gone silent, as HTTP/2 does and HTTP/1.1 cannot. */
  hasPings: () => boolean;
};

/** Opens the transport, and starts to connect at once. */
export async function openTransport(resolved: ResolvedContext, closed: AbortSignal): Promise<Transport> {
  const connections = new Set<Connection>();
  let presented = resolved.certificate;
  let prepared: SecureContext | undefined;
  const secureContext = (): SecureContext => (prepared ??= secureContextFor(resolved, presented));
  let opening: Promise<void> | undefined;
  let hasPings = true;

  async function addConnection(): Promise<void> {
    const options = { secureContext, signal: closed };
    const certificate = presented;
    const socket = await dial(resolved, { ...options, protocols: ["h2", "http/1.1"] });
    hasPings = socket instanceof TLSSocket && socket.alpnProtocol === "h2";
    const dialAgain = (): ReturnType<typeof dial> => dial(resolved, { ...options, protocols: ["http/1.1"] });
    // HTTP/1.1 is imported lazily, because its node:http takes about 30 ms to load on Node 22.
    const connection: Connection = hasPings
      ? http2Connection(resolved.server, socket, () => connections.delete(connection))
      : (await import("./http1-connection.ts")).http1Connection(resolved.server, socket, dialAgain);
    connections.add(connection);
    if (closed.aborted) connection.close();
    else if (certificate !== presented) connection.retire();
  }

  function open(): Promise<void> {
    if (opening) return opening;
    const started: Promise<void> = addConnection().finally(() => opening === started && (opening = undefined));
    return (opening = started);
  }

  async function send(request: HttpRequest, certificate: ClientCertificate | undefined): Promise<Reply> {
    if (certificate?.cert !== presented?.cert) {
      prepared = secureContextFor(resolved, certificate);
      presented = certificate;
      // A handshake that is under way is not waited for. It lacks this certificate, and may be refused for that.
      opening = undefined;
      for (const connection of connections) connection.retire();
    }
    for (;;) {
      request.signal.throwIfAborted();
      for (const connection of connections) if (connection.hasRoom()) return connection.send(request);
      await untilAborted(open(), request.signal);
    }
  }

  onAbort(closed, () => connections.forEach((connection) => connection.close()));
  // The rejection is ignored here, because the first request meets the same failure and reports it.
  open().catch(() => {});
  // The TCP handshake is started first, because Node takes tens of milliseconds to build its first TLS context.
  await setImmediate();
  secureContext();
  return { send, hasPings: () => hasPings };
}

function secureContextFor({ ca }: ResolvedContext, certificate: ClientCertificate | undefined): SecureContext {
  try {
    // As with Go, every certificate of the authority is trusted by itself, be it an intermediate or the server's own.
    return createSecureContext({ ca, allowPartialTrustChain: ca !== undefined, ...certificate });
  } catch (error) {
    const message = `the client certificate and key cannot be used (${textAt(error, "reason") ?? textAt(error, "code")})`;
    throw badKubeconfig(message, "They must be a matching pair in PEM, and the key must have no passphrase.");
  }
}
