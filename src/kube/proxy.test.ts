import { expect, test } from "vitest";
import { proxyFor } from "./proxy.ts";

test.each([
  ["api.example.com", "", true],
  ["api.example.com", "*", false],
  ["api.example.com", "other, Example.com", false],
  ["api.example.com", "ample.com", true],
  ["api.example.com", "*.example.com", false],
  ["example.com", ".example.com", true],
  ["api.example.com", "example.com:443", false],
  ["api.example.com:6443", "example.com:443", true],
  ["10.96.0.1", "10.96.0.0/12", false],
  ["10.112.0.1", "10.96.0.0/12,10.0.0.0/99,junk/8", true],
  ["10.0.0.1:6443", "10.0.0.1:6443", false],
  ["[fd00::1]", "fd00::/8", false],
  ["[fd00::1]", "fd00:0::1", false],
  ["[fd00::1]:6443", "[fd00::1]:443", true],
  ["localhost", "", false],
  ["127.0.0.2", "", false],
  ["[::1]", "", false],
])("%s with NO_PROXY=%j is proxied: %s", (host, NO_PROXY, proxied) => {
  const proxy = proxyFor(new URL(`https://${host}`), "", { https_proxy: "proxy:3128", NO_PROXY });
  expect(proxy?.href).toBe(proxied ? "http://proxy:3128/" : undefined);
});

test("proxy-url wins over the environment", () => {
  expect(proxyFor(new URL("https://localhost"), "socks5://own:1", { HTTPS_PROXY: "a", NO_PROXY: "*" })?.host).toBe(
    "own:1",
  );
});
