// Chooses the proxy for a request to a server other than the API server.
import type http from "node:http";
import { getProxyForUrl } from "proxy-from-env";

export function isLoopback({ hostname }: URL): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}

/** The agent of the proxy that the environment names for this URL, or false for none. */
export async function agentFor(url: URL): Promise<http.Agent | false> {
  const proxy = isLoopback(url) ? "" : getProxyForUrl(url.href);
  if (!proxy) return false;
  if (proxy.startsWith("socks")) return new (await import("socks-proxy-agent")).SocksProxyAgent(proxy);
  return new (await import("https-proxy-agent")).HttpsProxyAgent(proxy);
}
