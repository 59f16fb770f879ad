import { EventEmitter } from "node:events";
import http, { type ClientRequest } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { unescape } from "node:querystring";
import { hostOf, portOf } from "./proxy.ts";

/** A plain socket to the server, through a proxy. */
export function tunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  return proxy.protocol.startsWith("socks") ? socksTunnel(proxy, server) : httpTunnel(proxy, server, signal);
}

function httpTunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const target = `${server.hostname}:${portOf(server)}`;
  const login = Buffer.from(`${unescape(proxy.username)}:${unescape(proxy.password)}`).toString("base64");
  return new Promise((resolve, reject) => {
    (proxy.protocol === "https:" ? https : http)
      .request({
        method: "CONNECT",
        host: hostOf(proxy),
        port: portOf(proxy),
        // The server name is set, or Node would check the proxy's certificate against the Host header.
        servername: /^[\d.]+$|:/.test(proxy.hostname) ? "" : proxy.hostname,
        path: target,
        headers: { host: target, ...(proxy.username ? { "proxy-authorization": `Basic ${login}` } : {}) },
        agent: false,
        signal,
      })
      .on("connect", ({ statusCode }, socket: Socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        reject(new Error(`the proxy answered ${statusCode}`));
      })
      .on("error", reject)
      .end();
  });
}

async function socksTunnel(proxy: URL, server: URL): Promise<Socket> {
  const { SocksProxyAgent } = await import("socks-proxy-agent");
  // `socks5h` has the proxy resolve the server's name, as with kubectl.
  const agent = new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"));
  // A bare emitter will do for the request, because the agent only emits progress events on it.
  const listener = new EventEmitter() as ClientRequest;
  return agent.connect(listener, { host: hostOf(server), port: portOf(server), secureEndpoint: false });
}
