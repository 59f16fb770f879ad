import { expect, test } from "vitest";
import { withRelay } from "./relay.ts";

test("a relay passes on only the reads that know its path, and closes when its body ends", async () => {
  const paths = [];
  const cluster = { getPath: async (path) => ({ count: paths.push(path) }) };
  let address = "";
  const run = withRelay(cluster, { served: [], coming: [], onReply: () => {} }, async (url) => {
    address = url;
    const { origin, hostname } = new URL(url);
    expect(hostname).toBe("127.0.0.1");
    for (const base of [origin, url.slice(0, -1), `${url}0`])
      expect((await fetch(`${base}/api/v1/secrets`)).status).toBe(403);
    for (const method of ["POST", "PUT", "PATCH", "DELETE"])
      expect((await fetch(`${url}/api/v1/secrets`, { method })).status).toBe(405);
    expect(await (await fetch(`${url}/api/v1/pods?limit=1`)).json()).toEqual({ count: 1 });
    throw new Error("the program failed");
  });
  await expect(run).rejects.toThrow("the program failed");
  expect(paths).toEqual(["/api/v1/pods?limit=1"]);
  await expect(fetch(`${address}/api`)).rejects.toThrow("fetch failed");
});
