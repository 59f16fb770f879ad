import { expect, test } from "vitest";
import { parseImage } from "./image.ts";

const DIGEST = `sha256:${"a".repeat(64)}`;

test.each([
  ["nginx", "docker.io", "library/nginx", "latest"],
  ["nginx:1.27", "docker.io", "library/nginx", "1.27"],
  ["team/shop_v2", "docker.io", "team/shop_v2", "latest"],
  ["index.docker.io/nginx", "docker.io", "library/nginx", "latest"],
  ["localhost/shop", "localhost", "shop", "latest"],
  ["localhost:5000", "docker.io", "library/localhost", "5000"],
  ["[::1]:5000/shop:V1", "[::1]:5000", "shop", "V1"],
  [`registry.example.com:8443/a/b:1@${DIGEST}`, "registry.example.com:8443", "a/b", DIGEST],
])("%s", (text, registry, repository, reference) => {
  expect(parseImage(text)).toEqual({ registry, repository, reference });
});

test.each(["", "Shop", "shop:", "shop@sha256:abc", "https://a.example/shop", "a.example/../b", "a b", "a:99999/b"])(
  "%j is no image",
  (text) => {
    expect(parseImage(text)).toBeUndefined();
  },
);
