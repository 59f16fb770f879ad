import { once } from "node:events";
import http2 from "node:http2";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { http2Connection } from "./http2-connection.ts";

/** A request whose reply has begun and never ends, with Node's own objects for both of its ends. */
async function endlessReply() {
  const server = http2.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as { port: number };
  const socket = connect(port, "127.0.0.1");
  await once(socket, "connect");
  const opened = vi.spyOn(http2, "connect");
  const connection = http2Connection(new URL(`http://127.0.0.1:${port}`), socket, () => {});
  const requested = vi.spyOn(opened.mock.results[0]!.value, "request");
  onTestFinished(() => {
    opened.mockRestore();
    connection.close();
    server.close();
  });

  const aborter = new AbortController();
  const sent = connection.send({ method: "GET", path: "/", headers: {}, idleTimeout: 60_000, signal: aborter.signal });
  const [served] = await once(server, "stream");
  const endedAtServer = new Promise((resolve) => served.on("error", () => {}).on("close", resolve));
  served.respond();
  served.write("first");
  const reply = await sent;
  const chunks = reply.body[Symbol.asyncIterator]();
  await chunks.next();
  return { connection, aborter, reply, chunks, endedAtServer, stream: requested.mock.results[0]!.value };
}
type Endless = Awaited<ReturnType<typeof endlessReply>>;

// To end it at once would have Node free a stream that nghttp2 is still reading.
test.for<[string, (endless: Endless) => unknown]>([
  ["stops reading", ({ chunks }) => chunks.return!()],
  ["cancels", ({ reply }) => reply.cancel()],
  ["aborts", ({ aborter }) => aborter.abort()],
  ["closes the connection", ({ connection }) => connection.close()],
])("when a reader %s on a chunk, the stream ends only after that chunk's callback", async ([, end]) => {
  const endless = await endlessReply();
  await end(endless);
  expect(endless.stream).toMatchObject({ closed: false, destroyed: false });
  await endless.endedAtServer;
  expect(endless.stream.closed).toBe(true);
});

test("a connection takes no request from the moment that it is closed", async () => {
  const { connection } = await endlessReply();
  expect(connection.hasRoom()).toBe(true);
  connection.close();
  expect(connection.hasRoom()).toBe(false);
});
