// The library as a guest in someone else's process.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { listen } from "../../rig/daemon.ts";
import { bundleLibrary, ROOT } from "../../scripts/bundle.ts";
import { configMap, containerTest, deployment, expect, IMAGE, job, type Sandbox, test } from "../support/index.ts";

async function install({ file, folder }: Sandbox) {
  file("node_modules/tiderun/package.json", readFileSync(join(ROOT, "package.json"), "utf8"));
  await bundleLibrary(join(folder, "node_modules/tiderun/dist"));
}

async function closedPort() {
  const { server, port } = await listen(0);
  server.close();
  return port;
}

/** Makes each call in turn, and notes what a guest must not do. It has to end by itself, and reports in a file. */
const HOST = `
import { readFileSync, writeFileSync } from "node:fs";

const report = { outcomes: [], listeners: [], exits: 0, changedInput: false };
process.on("exit", () => writeFileSync("report.json", JSON.stringify(report)));
process.on("newListener", (name) => /^(SIG|uncaught|unhandled|exit|beforeExit)/.test(name) && report.listeners.push(name));
process.exit = () => report.exits++;
const tiderun = await import("tiderun");

for (const [name, options, abortOn] of JSON.parse(readFileSync("calls.json", "utf8"))) {
  const stop = new AbortController();
  const before = JSON.stringify(options);
  const onEvent = ({ type }) => type === abortOn && stop.abort();
  const { outcome, rollback } = await tiderun[name]({ ...options, signal: stop.signal, onEvent });
  report.outcomes.push(rollback ? outcome + ", rollback " + rollback.outcome : outcome);
  report.changedInput ||= JSON.stringify(options) !== before;
}
// A closed handle is listed until the event loop has turned. The pipes are this process's own stdout and stderr.
for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
report.open = process.getActiveResourcesInfo().filter((kind) => kind !== "PipeWrap");
`;

type Call = [name: string, options: object, abortOn?: string];

async function expectGoodGuest(sandbox: Sandbox, calls: Call[], outcomes: string[]) {
  const { file, folder, options, spawn } = sandbox;
  await install(sandbox);
  const placed = calls.map(([name, own, abortOn]) => [
    name,
    { ...options, release: "app", settle: 0, ...own },
    abortOn,
  ]);
  file("calls.json", JSON.stringify(placed));
  const finished = await spawn(process.execPath, [file("host.mjs", HOST)]).exited;
  expect(finished).toEqual({ code: 0, stdout: "", stderr: "" });
  const report = JSON.parse(readFileSync(join(folder, "report.json"), "utf8"));
  expect(report).toEqual({ outcomes, listeners: [], exits: 0, open: [], changedInput: false });
}

test("a success leaves nothing printed, installed or open", async ({ sandbox }) => {
  const objects = [configMap(), deployment(), job({ annotations: { "tiderun.dev/stage": "before" } })];
  const calls: Call[] = [["deploy", { objects, images: { web: IMAGE }, timeout: "1h" }]];
  await expectGoodGuest(sandbox, calls, ["succeeded"]);
  expect((await sandbox.get("Deployment/web")).status.readyReplicas).toBe(1);
});

containerTest("nor does a failure and its rollback", async ({ sandbox }) => {
  const calls: Call[] = [
    ["deploy", { objects: [configMap()] }],
    ["deploy", { objects: [configMap(), deployment({ script: "exit 1" })], maxRestarts: 0, timeout: "1h" }],
  ];
  await expectGoodGuest(sandbox, calls, ["succeeded", "failed, rollback succeeded"]);
});

test("nor does an abort", async ({ sandbox }) => {
  const options = { objects: [deployment({ gated: true })], timeout: "1h" };
  const calls: Call[] = ["started", "health"].map((event) => ["deploy", options, event]);
  await expectGoodGuest(sandbox, calls, ["interrupted", "interrupted"]);
  expect(await sandbox.list("Lease")).toEqual([]);
});

test("nor do a refusal, a cluster that does not answer, and the other operations", async ({ sandbox }) => {
  const config = JSON.parse(readFileSync(sandbox.options.kubeconfig, "utf8"));
  config.clusters[0].cluster.server = `https://127.0.0.1:${await closedPort()}`;
  const objects = [configMap()];
  const calls: Call[] = [
    ["deploy", { objects: [{ kind: "Nothing" }] }],
    ["deploy", { objects, kubeconfig: sandbox.file("closed.json", JSON.stringify(config)) }],
    ...["render", "plan", "deploy", "history"].map((name): Call => [name, { objects }]),
    ["deleteRelease", { yes: true }],
  ];
  await expectGoodGuest(sandbox, calls, ["refused", "unknown", ...Array(5).fill("succeeded")]);
});

test("the example program deploys, and reports a failure", async ({ sandbox }) => {
  await install(sandbox);
  const program = sandbox.file("deploy.mjs", readFileSync(join(ROOT, "examples/deploy.mjs")));
  const run = (image: string) => sandbox.spawn(process.execPath, [program, sandbox.namespace, image]).exited;
  expect(await run(IMAGE)).toMatchObject({ code: 0, stdout: expect.stringContaining("created Deployment/web\n") });
  expect(await run("Not/An/Image::")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^invalid-image: .*\nRollback to revision 1 succeeded\nDeploy failed\n/m),
  });
});
