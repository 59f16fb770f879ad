// Keeps a connection to the server open: one as a rule, and more only while the server's limit on streams is reached.
import { setImmediate } from "node:timers/promises";
import { createSecureContext, type SecureContext, TLSSocket } from "node:tls";
import { textAt } from "../util/data.ts";
import { onAbort, untilAborted } from "./abort.ts";
import { dial } from "./dial.ts";
import { http2Link } from "./http2-link.ts";
import { badKubeconfig } from "./kubeconfig.ts";
import type { Exchange, Link, Reply } from "./link.ts";
import type { ClientCertificate, Profile } from "./profile.ts";

export type Transport = {
  send: (exchange: Exchange, certificate: ClientCertificate | undefined) => Promise<Reply>;
  /** Whether the connection notices by itself that it has gone silent, as HTTP/2 does and HTTP/1.1 cannot. */
  hasPings: () => boolean;
};

/** Opens the transport, and starts to connect at once. */
export async function openTransport(profile: Profile, closed: AbortSignal): Promise<Transport> {
  const links = new Set<Link>();
  let presented = profile.certificate;
  let prepared: SecureContext | undefined;
  const secureContext = (): SecureContext => (prepared ??= secureContextFor(profile, presented));
  let opening: Promise<void> | undefined;
  let hasPings = true;

  async function addLink(): Promise<void> {
    const options = { secureContext, signal: closed };
    const certificate = presented;
    const socket = await dial(profile, { ...options, protocols: ["h2", "http/1.1"] });
    hasPings = socket instanceof TLSSocket && socket.alpnProtocol === "h2";
    const dialAgain = (): ReturnType<typeof dial> => dial(profile, { ...options, protocols: ["http/1.1"] });
    const link: Link = hasPings
      ? http2Link(profile.server, socket, () => links.delete(link))
      : (await import("./http1-link.ts")).http1Link(profile.server, socket, dialAgain);
    links.add(link);
    if (closed.aborted) link.close();
    else if (certificate !== presented) link.retire();
  }

  function open(): Promise<void> {
    return (opening ??= addLink().finally(() => (opening = undefined)));
  }

  async function send(exchange: Exchange, certificate: ClientCertificate | undefined): Promise<Reply> {
    if (certificate?.cert !== presented?.cert) {
      prepared = secureContextFor(profile, certificate);
      presented = certificate;
      for (const link of links) link.retire();
    }
    for (;;) {
      exchange.signal.throwIfAborted();
      for (const link of links) if (link.hasRoom()) return link.send(exchange);
      await untilAborted(open(), exchange.signal);
    }
  }

  onAbort(closed, () => links.forEach((link) => link.close()));
  // The rejection is ignored here, because the first request meets the same failure and reports it.
  open().catch(() => {});
  // The TCP handshake is started first, because Node takes tens of milliseconds to build its first TLS context.
  await setImmediate();
  secureContext();
  return { send, hasPings: () => hasPings };
}

function secureContextFor({ ca }: Profile, certificate: ClientCertificate | undefined): SecureContext {
  try {
    return createSecureContext({ ca, ...certificate });
  } catch (error) {
    const message = `the client certificate and key cannot be used (${textAt(error, "reason") ?? textAt(error, "code")})`;
    throw badKubeconfig(message, "They must be a matching pair in PEM, and the key must have no passphrase.");
  }
}
