// A TCP relay on loopback that puts a server further away. It reads nothing, so each tool's own TLS and HTTP are timed.
import { connect, type Socket } from "node:net";
import { listen } from "../rig/daemon.ts";

/** `notBefore` keeps back what a real client could not have sent until its TCP handshake was done. */
function carry(from: Socket, to: Socket, oneWay: number, notBefore = 0): void {
  const queue: { due: number; deliver: () => void }[] = [];
  const drain = (): void => {
    while (queue[0] && queue[0].due <= performance.now() + 0.5) queue.shift()?.deliver();
    if (queue[0]) setTimeout(drain, queue[0].due - performance.now());
  };
  const later = (deliver: () => void): void => {
    const due = Math.max(performance.now(), notBefore) + oneWay;
    if (queue.push({ due, deliver }) === 1) setTimeout(drain, due - performance.now());
  };
  from.setNoDelay(true);
  from.on("data", (chunk) => later(() => to.write(chunk)));
  from.on("close", () => later(() => to.destroySoon()));
  from.on("error", () => {});
}

export async function startDelay(target: number, roundTrip: number): Promise<{ port: number; close: () => void }> {
  const { server, port } = await listen(0);
  server.on("connection", (near) => {
    const far = connect(target, "127.0.0.1");
    carry(near, far, roundTrip / 2, performance.now() + roundTrip);
    carry(far, near, roundTrip / 2);
  });
  return { port, close: () => void server.close() };
}
