// Chooses the proxy for a request to a server other than the API server.
import type http from "node:http";
import { bypassesProxy } from "./proxy.ts";

export function isLoopback({ hostname }: URL): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}

/** The agent of the proxy that the environment names for this URL, or false for none. */
export async function agentFor(url: URL): Promise<http.Agent | false> {
  const proxy = agentProxyFor(url, process.env);
  if (!proxy) return false;
  if (proxy.startsWith("socks")) return new (await import("socks-proxy-agent")).SocksProxyAgent(proxy);
  return new (await import("https-proxy-agent")).HttpsProxyAgent(proxy);
}

/** The proxy that the environment gives for a URL. Unlike the API server's, it may come from `ALL_PROXY`. */
export function agentProxyFor(url: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const address = env[variable] || env[variable.toLowerCase()] || env.ALL_PROXY || env.all_proxy;
  if (!address || bypassesProxy(url, env)) return undefined;
  return address.includes("://") ? address : `http://${address}`;
}
