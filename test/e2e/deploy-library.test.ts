import { assessHealth, deleteRelease, deploy, history, plan, planRollback, rollback } from "../../src/index.ts";
import { deployment, expect, type Json, test } from "../support/index.ts";
import { namesOf, versionOf } from "../support/verdicts.ts";

test("the library has each release command", async ({ sandbox, options, file, get }) => {
  const release = { ...options, release: "app" };
  const version = (text: string) => ({
    ...release,
    files: [file("app.yaml", deployment({ version: text, replicas: 0 }))],
  });
  const events: Json[] = [];

  const result = await deploy({ ...version("v1"), onEvent: (event) => events.push(event) });
  expect(result).toMatchObject({ outcome: "succeeded", release: "app", namespace: options.namespace, revision: 1 });
  expect([events[0].type, events.at(-1)]).toEqual(["started", { type: "finished", result }]);
  expect(assessHealth(await get("Deployment/web")).state, "no pod has run its template").toBe("unverified");

  expect((await plan(version("v2"))).changes).toMatchObject([{ name: "web", action: "updated" }]);
  await deploy({ ...version("v2"), message: "Second" });
  expect((await planRollback(release)).manifests.map(versionOf)).toEqual(["v1"]);
  expect(await rollback(release)).toMatchObject({ outcome: "succeeded", restored: 1 });
  expect((await history(release)).revisions).toMatchObject([{ revision: 1 }, { message: "Second" }, { restores: 1 }]);

  expect((await deleteRelease(release)).outcome).toBe("refused");
  expect((await deleteRelease({ ...release, yes: true })).outcome).toBe("succeeded");
  expect(await namesOf(sandbox, "Deployment")).toEqual([]);
});

test("a bad option and an abort are results, not exceptions", async ({ options, file, gate, get }) => {
  const given = { ...options, release: "app", files: [file("app.yaml", deployment({ gated: true }))] };
  for (const bad of [{ timeout: "soon" }, { maxRestarts: -1 }, { release: "Not Valid" }])
    expect(await deploy({ ...given, ...bad })).toMatchObject({ outcome: "refused", problems: [{ code: "usage" }] });
  expect((await deploy({ ...given, signal: AbortSignal.abort() })).outcome).toBe("interrupted");
  expect(await get("Deployment/web")).toBeUndefined();

  const stop = new AbortController();
  const running = deploy({ ...given, signal: stop.signal });
  await gate.held();
  stop.abort();
  expect(await running).toMatchObject({ outcome: "interrupted", paused: [{ name: "web" }] });
});
