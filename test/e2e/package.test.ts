import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { inject, vi } from "vitest";
import { ROOT } from "../../scripts/bundle.ts";
import { deployment, expect, type Sandbox, succeeds, test } from "../support/index.ts";

// Each test builds the package, which takes minutes while the rest of the suite has most of the processors' time.
vi.setConfig({ testTimeout: 600_000 });

const CONSUMER = `
import { assessHealth, deploy } from "tiderun";

const state: "ready" | "unverified" | "waiting" | "failed" = assessHealth({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "migrate" },
  status: { conditions: [{ type: "Failed", status: "True" }] },
}).state;
const result = await deploy({ release: "app", files: ["app.yaml"], ...JSON.parse(process.argv[2]!) });
console.log(JSON.stringify([state, result.outcome, result.resources.map((resource) => resource.action)]));

// These fail to compile if the types have decayed to any.
// @ts-expect-error
void result.noSuchField;
// @ts-expect-error
void (() => deploy({ release: 1 }));
`;

function npm({ spawn }: Sandbox, cwd: string, ...args: string[]) {
  // `npm test` sets these to describe the checkout, and `npm test -s` would hide the errors that a test looks for.
  const own = Object.keys(process.env).filter((name) =>
    /^npm_(package|lifecycle|config_(local_prefix|loglevel))/.test(name),
  );
  const env = { ...inject("inherited"), ...Object.fromEntries(own.map((name) => [name, undefined])) };
  return succeeds(spawn("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env }));
}

/** The working tree as a fresh clone would have it: nothing installed and nothing built. */
function copySource({ folder }: Sandbox) {
  const source = join(folder, "source");
  const filter = (path: string) => !["node_modules", "dist", ".git"].includes(relative(ROOT, path));
  cpSync(ROOT, source, { recursive: true, filter });
  return source;
}

async function expectWorkingInstall(sandbox: Sandbox, specifier: string) {
  const { file, folder, get, options, spawn } = sandbox;
  const cwd = join(folder, "user");
  const run = (program: string, ...args: string[]) => succeeds(spawn(program, args, { cwd }));
  file("user/package.json", '{ "type": "module", "private": true }');
  await npm(sandbox, cwd, "install", specifier);

  const tiderun = join(cwd, "node_modules/.bin/tiderun");
  expect(await run(tiderun, "--version")).toContain(
    JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version,
  );
  file("user/app.yaml", deployment());
  await run(
    tiderun,
    "deploy",
    "app",
    "-f",
    "app.yaml",
    "--settle",
    "0s",
    "--context",
    options.context,
    "-n",
    options.namespace,
  );
  expect((await get("Deployment/web")).status.readyReplicas).toBe(1);

  file("user/app.yaml", deployment({ version: "v2" }));
  file("user/consumer.ts", CONSUMER);
  const types = ["--types", "node", "--typeRoots", join(ROOT, "node_modules/@types")];
  await run(
    join(ROOT, "node_modules/.bin/tsc"),
    "--strict",
    "--module",
    "nodenext",
    "--lib",
    "es2023",
    ...types,
    "consumer.ts",
  );
  const printed = await run(process.execPath, "consumer.js", JSON.stringify({ ...options, settle: 0 }));
  expect(JSON.parse(printed)).toEqual(["failed", "succeeded", ["updated"]]);

  const notices = readFileSync(join(cwd, "node_modules/tiderun/dist/THIRD-PARTY-NOTICES.txt"), "utf8");
  expect(notices).toMatch(/^commander \S+ \(MIT\)\n[^=]*Permission is hereby granted/m);
}

test("installed from `npm pack`, the command deploys and the library loads with its types", async ({ sandbox }) => {
  const source = copySource(sandbox);
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  const [{ filename, files }] = JSON.parse(await npm(sandbox, source, "pack", "--json", "--foreground-scripts=false"));
  const shipped = files.map(({ path }: { path: string }) => path);
  expect(shipped).toContain("LICENSE");
  expect(shipped.filter((path: string) => /^(rig|scripts|src|test)\/|\.test\./.test(path))).toEqual([]);

  await expectWorkingInstall(sandbox, join(source, filename));
});

async function gitUrlOfSource(sandbox: Sandbox) {
  const cwd = copySource(sandbox);
  const env = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_DIR: undefined, GIT_INDEX_FILE: undefined };
  const git = (...args: string[]) => succeeds(sandbox.spawn("git", args, { cwd, env }));
  await git("init");
  await git("add", ".");
  await git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Snapshot");
  return `git+${pathToFileURL(cwd).href}`;
}

/** Resolves to the installed command. */
async function installGlobally(sandbox: Sandbox, ...flags: string[]) {
  const prefix = join(sandbox.folder, "global");
  const url = await gitUrlOfSource(sandbox);
  await npm(sandbox, sandbox.folder, "install", "--global", "--prefix", prefix, url, ...flags);
  return join(prefix, "bin/tiderun");
}

test("installed from a git URL, the command deploys and the library loads with its types", async ({ sandbox }) => {
  await expectWorkingInstall(sandbox, await gitUrlOfSource(sandbox));
});

test("a global install from a git URL names the flag that it lacks", async ({ sandbox }) => {
  await expect(installGlobally(sandbox)).rejects.toThrow("needs one more flag");
});

test("a global install from a git URL works with --install-links", async ({ sandbox }) => {
  const tiderun = await installGlobally(sandbox, "--install-links");
  expect(await succeeds(sandbox.spawn(tiderun, ["--help"]))).toContain("deploy");
});
