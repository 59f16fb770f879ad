// The example with an overlay, a chart, a SOPS file, a database and a migration.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/bundle.ts";
import { actionsOf, toolsEnv } from "../support/charts.ts";
import { containerOf, containerTest, expect, type Json, type Sandbox, test } from "../support/index.ts";

/** Copies the example into the sandbox, and gives a function that runs a command in it. */
function checkout(sandbox: Sandbox) {
  cpSync(join(ROOT, "examples/stack"), sandbox.folder, { recursive: true });
  const env = { ...toolsEnv(sandbox), SOPS_AGE_KEY_FILE: join(sandbox.folder, "throwaway-age-key.txt") };
  return async (...args: string[]) => {
    const running = sandbox.start([...args, "-o", "ndjson", "-v"], { env });
    const { code, stdout, stderr } = await running.exited;
    expect(stdout + stderr).not.toContain("example-password");
    const events = running.events();
    const log = events.filter(({ type }) => type === "log").map(({ line }) => line);
    return { code, events, log, result: events.at(-1).result, stderr };
  };
}

containerTest("the example installs, repeats, upgrades, fails, rolls back and is deleted", async ({ sandbox }) => {
  const { get, list, file, folder } = sandbox;
  const run = checkout(sandbox);
  const web = async () => containerOf(await get("Deployment/web"));

  const install = await run("deploy");
  expect(install.result, install.stderr).toMatchObject({ outcome: "succeeded", revision: 1, warnings: [] });
  const steps = install.events.flatMap(({ type, object, state }: Json) => {
    if (!/^(StatefulSet|Job|Deployment)$/.test(object?.kind)) return [];
    return type === "applied" ? `write ${object.name}` : state === "ready" ? `${object.name} ready` : [];
  });
  expect([...new Set(steps)].join(", ")).toBe("write db, db ready, write migrate, migrate ready, write web, web ready");
  expect(install.log).toEqual(expect.arrayContaining([expect.stringContaining("app:***@"), "Migrations run: 1"]));
  const [{ data }, db] = [await get("Secret/db"), await get("Pod/db-0")];

  const again = await run("deploy");
  const writes = again.events.filter(({ type, method }) => type === "request" && method !== "GET");
  expect(writes.map(({ path }) => path).filter((path) => !/leases|review/.test(path))).toEqual([]);
  expect([again.code, again.result.revision, writes.length > 0]).toEqual([0, 1, true]);

  const upgrade = await run("deploy", "--image", "web=busybox:1.37");
  expect([upgrade.code, upgrade.log.at(-1)], upgrade.stderr).toEqual([0, "Migrations run: 2"]);
  const upgraded = await web();
  expect(upgraded.image).toBe("busybox:1.37");

  for (const [path, from, to] of [
    ["base/web.yaml", "exec httpd", "exit 1; httpd"],
    ["overlays/prod/kustomization.yaml", "Welcome", "Broken"],
  ] as const)
    file(path, readFileSync(join(folder, path), "utf8").replace(from, to));
  const failed = await run("deploy", "--image", "web=busybox:1.37", "--max-restarts", "0");
  expect(failed.result, failed.stderr).toMatchObject({
    outcome: "failed",
    problems: [{ code: "crash-loop", object: "Deployment/web", source: "base/web.yaml:1" }],
    rollback: { outcome: "succeeded", toRevision: 2 },
  });
  expect(await web()).toEqual(upgraded);

  expect((await run("rollback", "--to-revision", "1")).code).toBe(0);
  expect((await web()).image).toBe("busybox:1.36");
  expect([(await get("Secret/db")).data, (await get("Pod/db-0")).metadata.uid]).toEqual([data, db.metadata.uid]);

  expect((await run("delete", "--yes")).code).toBe(0);
  for (const kind of ["Deployment", "StatefulSet", "Job", "Service"]) expect(await list(kind)).toEqual([]);
  expect([await get("Secret/db"), (await get("PersistentVolumeClaim/data-db-0")).kind]).toEqual([
    undefined,
    "PersistentVolumeClaim",
  ]);
});

test("the manual's preview comes and goes with its namespace", async ({ sandbox }) => {
  const run = checkout(sandbox);
  const namespace = `pr-${sandbox.namespace}`;
  sandbox.removeLater(`Namespace/${namespace}`);
  const page = readFileSync(join(ROOT, "docs/stacks.md"), "utf8");
  const [open, close] = [...page.matchAll(/^tiderun (.*)$/gm)].map(([, line]) =>
    line!.replaceAll('"', "").replace("$NUMBER", sandbox.namespace).replace("$IMAGE", "busybox:1.37").split(" "),
  );

  const opened = await run(...open!);
  expect([opened.code, opened.result.namespace], opened.stderr).toEqual([0, namespace]);
  const closed = await run(...close!);
  expect(actionsOf(closed.result), closed.stderr).toEqual(
    expect.arrayContaining([`pruned Namespace/${namespace}`, "pruned PersistentVolumeClaim/data-db-0"]),
  );
});
