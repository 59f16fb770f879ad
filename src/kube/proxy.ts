// Chooses a proxy by Go's rules, so that one environment routes kubectl and tiderun alike.
import { BlockList, isIP } from "node:net";
import { badKubeconfig } from "./kubeconfig.ts";

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[(.*)\]$/, "$1");
}

export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === "https:" ? 443 : 80);
}

export function proxyFor(server: URL, proxyUrl: string, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "proxy-url");
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const address = env[variable] || env[variable.toLowerCase()];
  return !address || bypassesProxy(server, env) ? undefined : parseProxy(address, variable);
}

/** Whether a URL is on loopback, or covered by `NO_PROXY`. */
export function bypassesProxy(url: URL, env: NodeJS.ProcessEnv): boolean {
  const exceptions = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",");
  return ["localhost", "127.0.0.0/8", "::1", ...exceptions].some((entry) => covers(entry.trim(), url));
}

function parseProxy(text: string, origin: string): URL {
  const address = text.includes("://") ? text : `http://${text}`;
  if (/^(https?|socks5h?):/i.test(address) && URL.canParse(address)) return new URL(address);
  throw badKubeconfig(`${origin} is not an http, https or socks5 URL`);
}

function covers(entry: string, server: URL): boolean {
  if (entry === "*") return true;
  const host = hostOf(server);
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return inSubnet(host, network, Number(bits));
  const [, name = entry, port] = isIP(entry) ? [] : (/^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? []);
  if (!name || (port && Number(port) !== portOf(server))) return false;
  if (isIP(name)) return inSubnet(host, name, isIP(name) === 4 ? 32 : 128);
  if (isIP(host)) return false;
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || isIP(host) !== version || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}
