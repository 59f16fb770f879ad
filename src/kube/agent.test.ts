import { expect, test } from "vitest";
import { agentProxyFor } from "./agent.ts";

test.each([
  ["registry.example.com", { NO_PROXY: "example.com" }, undefined],
  ["registry.example.com", { NO_PROXY: "ample.com" }, "http://proxy:3128"],
  ["example.com", { no_proxy: ".example.com" }, "http://proxy:3128"],
  ["10.96.0.7:5000", { NO_PROXY: "10.96.0.0/12" }, undefined],
  ["[fd00::1]:5000", { NO_PROXY: "fd00::/8" }, undefined],
  ["example.com:5000", { NO_PROXY: "example.com:443" }, "http://proxy:3128"],
  ["localhost:5000", {}, undefined],
  ["example.com", { https_proxy: "", ALL_PROXY: "socks5://all:1" }, "socks5://all:1"],
])("the proxy for %s with %j is %s", (host, env, proxy) => {
  expect(agentProxyFor(new URL(`https://${host}`), { https_proxy: "proxy:3128", ...env })).toBe(proxy);
});
