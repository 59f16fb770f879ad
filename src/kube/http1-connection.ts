import http, { type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { type HttpRequest, type Connection, ConnectionError, type Reply, idleError } from "./connection.ts";

/** A pool of HTTP/1.1 connections, which starts with the one that is already open. */
export function http1Connection(server: URL, first: Socket, dial: () => Promise<Socket>): Connection {
  const spare = [first];
  let retired = false;
  const agent = Object.assign(new http.Agent({ keepAlive: true }), {
    createConnection(_: unknown, done: (error: unknown, socket?: Socket) => void): void {
      const socket = spare.pop();
      (socket?.writable ? Promise.resolve(socket) : dial()).then((opened) => done(null, opened), done);
    },
  });

  function dropIdle(): void {
    for (const socket of [...spare.splice(0), ...Object.values(agent.freeSockets).flat()]) socket?.destroy();
  }

  function send({ method, path, headers, body, idleTimeout, signal }: HttpRequest): Promise<Reply> {
    return new Promise((resolve, reject) => {
      // Content-Length is set here, because Node gives the body of a DELETE no framing by itself.
      const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
      const request = http.request({
        agent,
        method,
        path,
        headers: { ...headers, ...length, host: server.host },
        maxHeaderSize: 2 ** 20,
        signal,
      });
      request.setTimeout(idleTimeout, () => {
        // The idle sockets are dropped too. Whatever silenced this one has probably silenced them, and there is no PING
        // to tell.
        dropIdle();
        request.destroy(idleError());
      });
      request.on("error", (error) =>
        reject(error instanceof ConnectionError ? error : new ConnectionError("sent", error)),
      );
      request.on("response", (response) =>
        resolve({
          status: response.statusCode ?? 0,
          headers: response.headers,
          body: bodyOf(response),
          cancel: () => request.destroy(),
        }),
      );
      request.end(body);
    });
  }

  return {
    hasRoom: () => !retired,
    send,
    retire: () => {
      retired = true;
      dropIdle();
    },
    close: () => {
      dropIdle();
      agent.destroy();
    },
  };
}

async function* bodyOf(response: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* response;
  } catch (error) {
    throw new ConnectionError("sent", error);
  }
}
