import http2, { type ClientHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { onAbort } from "./abort.ts";
import { type HttpRequest, type Connection, ConnectionError, type Reply, idleError, IDLE_LIMIT } from "./connection.ts";

const { NGHTTP2_CANCEL, NGHTTP2_REFUSED_STREAM } = http2.constants;
const MEBIBYTE = 2 ** 20;
const TICK = 1000;
const PING_AFTER = 5 * TICK;
/** The limit on concurrent streams that is assumed until the server's settings arrive. */
const ASSUMED_STREAMS = 100;

/**
 * Ends a stream or a session on the next turn of the event loop. Whatever awaits a reply runs inside nghttp2's receive
 * callback, and ending either from there has Node free memory that is still in use, which can crash the process.
 */
function endSoon(end: () => void): void {
  setImmediate(end);
}

export function http2Connection(server: URL, socket: Socket, onClose: () => void): Connection {
  const session = http2.connect(server.origin, {
    createConnection: () => socket,
    // The window is raised from 64 KiB, at which a large list would take a round trip for each 64 KiB.
    settings: { enablePush: false, initialWindowSize: 8 * MEBIBYTE },
    maxSessionMemory: 1024,
    // The limit is raised because each of the server's warnings is a header.
    maxHeaderListPairs: 4096,
  });
  let maxStreams = ASSUMED_STREAMS;
  let streams = 0;
  let retired = false;
  let quietFor = 0;

  const heard = (): void => void (quietFor = 0);
  const close = (error?: Error): void => {
    retired = true;
    clearInterval(ticker);
    endSoon(() => {
      session.destroy(error);
      // The socket is destroyed too. The session would wait to flush its GOAWAY, which never happens on a dead
      // connection.
      socket.destroy();
    });
    onClose();
  };
  // Silence is counted in ticks and not by the clock, so that a stall in this process is not blamed on the connection.
  const ticker = setInterval(() => {
    quietFor += TICK;
    if (quietFor >= IDLE_LIMIT) close(idleError());
    else if (quietFor === PING_AFTER && !session.destroyed) session.ping((error) => error ?? heard());
  }, TICK).unref();

  session.on("connect", () => session.destroyed || session.setLocalWindowSize(32 * MEBIBYTE));
  session.on("remoteSettings", (settings) => (maxStreams = settings.maxConcurrentStreams ?? maxStreams));
  session.on("goaway", () => (retired = true));
  session.on("error", () => close());
  session.on("close", () => close());

  async function* bodyOf(stream: ClientHttp2Stream): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
        heard();
        yield chunk;
      }
    } catch (error) {
      throw new ConnectionError("sent", error);
    } finally {
      if (!stream.destroyed) endSoon(() => stream.destroy());
    }
    // The reset code is checked because Node ends a cancelled stream as if it were complete.
    if (stream.rstCode) throw new ConnectionError("sent", "the reply was cut short");
  }

  function send({ method, path, headers, body, idleTimeout, signal }: HttpRequest): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const stream = session.request(
        { ...headers, ":method": method, ":path": path },
        { endStream: body === undefined },
      );
      streams++;
      let isAnswered = false;
      let failure: unknown = "the connection closed before the reply";
      const cancel = (): void => endSoon(() => stream.close(NGHTTP2_CANCEL));
      const stop = onAbort(signal, cancel);
      stream.setTimeout(idleTimeout, () => stream.destroy(idleError()));
      stream.on("error", (error) => (failure = error));
      stream.on("response", (received) => {
        heard();
        isAnswered = true;
        resolve({ status: received[":status"] ?? 0, headers: received, body: bodyOf(stream), cancel });
      });
      stream.on("close", () => {
        stop();
        if (--streams === 0 && retired) close();
        // An answered request returns before an error is built, since a stack trace for every request is costly.
        if (isAnswered) return;
        reject(new ConnectionError(stream.rstCode === NGHTTP2_REFUSED_STREAM ? "turned-away" : "sent", failure));
      });
      if (body !== undefined) stream.end(body);
    });
  }

  return {
    hasRoom: () => !retired && !session.closed && !session.destroyed && streams < maxStreams,
    send,
    retire: () => {
      retired = true;
      if (streams === 0) close();
    },
    close: () => close(),
  };
}
