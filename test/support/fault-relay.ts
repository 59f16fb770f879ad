// The fault proxy's TCP side: what a bad network does to connections, whatever they carry.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

export type Relay = {
  port: number;
  /** How many connections have been made. */
  connections: () => number;
  /** The connections that are open now carry nothing more, and are not closed. New ones work. */
  silence: () => void;
  /** While it is on, every connection is reset, old and new. */
  outage: (on: boolean) => void;
  close: () => void;
};

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

export async function startRelay(target: number): Promise<Relay> {
  const sockets = new Set<Socket>();
  const muted = new WeakSet<Socket>();
  let connections = 0;
  let down = false;

  function carry(from: Socket, to: Socket): void {
    sockets.add(from.setNoDelay(true));
    from.on("error", () => {}).pipe(to);
    from.on("close", () => {
      sockets.delete(from);
      if (!muted.has(from)) to.destroySoon();
    });
  }

  const server = createServer((near) => {
    connections++;
    if (down) return void near.destroy();
    const far = connect(target, "127.0.0.1");
    carry(near, far);
    carry(far, near);
  });

  function outage(on: boolean): void {
    down = on;
    if (on) for (const socket of sockets) socket.destroy();
  }

  return {
    port: await listen(server),
    connections: () => connections,
    silence: () => sockets.forEach((socket) => muted.add(socket.unpipe().pause())),
    outage,
    close() {
      outage(true);
      server.close();
    },
  };
}
