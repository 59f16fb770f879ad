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
        // Left alone, Node would check the proxy's certificate against the Host header.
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
  // As with kubectl, it is the proxy that resolves the server's name.
  const agent = new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"));
  // The agent only reports its progress to the request that it is given.
  const listener = new EventEmitter() as ClientRequest;
  return agent.connect(listener, { host: hostOf(server), port: portOf(server), secureEndpoint: false });
}
