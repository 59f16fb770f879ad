import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { styleText } from "node:util";
import { connect } from "../rig/api.ts";
import { withoutProxies } from "../rig/shell.ts";
import { acquireTarget, type Target } from "../rig/target.ts";
import { type Edge, openEdge } from "../test/support/edge.ts";
import { bundleCli, ROOT } from "./bundle.ts";

/** Requests a second, while the canary is judged. */
const RATE = 30;

function say(text: string): void {
  console.log(`\n${styleText("bold", text, { stream: process.stdout })}`);
}

type Project = { folder: string; edge: Edge | undefined; breakApp: () => void };

/** A copy of examples/canary. A cluster that is not the rig's has no Gateway or Prometheus, and gets an HTTP check. */
async function canaryProject(target: Target, namespace: string, folder: string): Promise<Project> {
  cpSync(join(ROOT, "examples/canary"), folder, { recursive: true });
  const edit = (file: string, from: string | RegExp, to: string): void =>
    writeFileSync(join(folder, file), readFileSync(join(folder, file), "utf8").replace(from, to));
  const edge = target.folder ? await openEdge({ target, namespace }) : undefined;
  if (edge) edit("k8s/route.yaml", "shop.test", edge.host);
  else {
    rmSync(join(folder, "k8s/route.yaml"));
    edit("tiderun.yaml", /^prometheus:.*/ms, "checks: [{ name: home, target: Deployment/web, http: { path: / } }]\n");
  }
  return { folder, edge, breakApp: () => edit("k8s/web.yaml", 'PERCENT, value: "0"', 'PERCENT, value: "100"') };
}

async function tour(cli: string, target: Target, namespace: string, signal: AbortSignal): Promise<void> {
  const env = { ...withoutProxies(process.env), KUBECONFIG: target.kubeconfig };

  async function tiderun(command: string, expected: number, cwd = ROOT): Promise<void> {
    signal.throwIfAborted();
    console.log(`$ tiderun ${command}`);
    const args = [cli, ...command.split(" "), "--context", target.context, "-n", namespace];
    // In a group of its own it gets one signal, from here. A second, from the terminal, would cut its summary short.
    const child = spawn(process.execPath, args, { cwd, env, detached: true, stdio: ["ignore", 1, 2] });
    signal.addEventListener("abort", () => child.kill(signal.reason));
    const [code] = await once(child, "exit");
    signal.throwIfAborted();
    console.log(`(exit ${code})`);
    if (code !== expected) throw new Error(`The demo expected exit ${expected}.`);
  }

  say("1. Deploy a small app.");
  await tiderun("deploy shop -f examples/shop", 0);

  if (target.containers) {
    say("2. Deploy a version that crashes at start-up. tiderun says why, and puts the good one back.");
    await tiderun("deploy shop -f examples/shop-broken --max-restarts 1", 1);
  } else {
    say("2. This node is simulated, so nothing can crash. Deploy a version that the namespace's policy rejects.");
    await tiderun("deploy shop -f examples/shop-privileged", 1);
  }

  say("3. Both deploys are on record.");
  await tiderun("history shop", 0);
  if (!target.containers) return;

  say("4. Replace the app with examples/canary, which is judged by its traffic.");
  await tiderun("delete shop --yes", 0);
  const project = await canaryProject(target, namespace, join(scratch, "canary"));
  await tiderun("deploy", 0, project.folder);
  const stream = await project.edge?.stream({ rate: RATE });
  try {
    say(`5. Deploy a version that is Ready, and answers 500. ${stream ? `Users send ${RATE} requests a second.` : ""}`);
    project.breakApp();
    await tiderun("deploy", 1, project.folder);
  } finally {
    const answers = await stream?.stop();
    const failed = answers?.filter(({ status }) => status !== 200);
    if (answers && !signal.aborted)
      console.log(`Of ${answers.length} requests through the Gateway, ${failed?.length} failed.`);
  }
}

async function inNamespace({ kubeconfig }: Target, use: (namespace: string) => Promise<void>): Promise<void> {
  const api = connect(kubeconfig);
  const labels = { "pod-security.kubernetes.io/enforce": "baseline" };
  const created = await api.send("POST", "/api/v1/namespaces", { metadata: { generateName: "tiderun-demo-", labels } });
  try {
    await use(created.metadata.name);
  } finally {
    say("Cleaning up.");
    await api.send("DELETE", `/api/v1/namespaces/${created.metadata.name}`);
  }
}

const scratch = mkdtempSync(join(tmpdir(), "tiderun-demo-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
const interruption = new AbortController();
for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(name, () => {
    process.exitCode = 128 + constants.signals[name];
    interruption.abort(name === "SIGINT" ? name : "SIGTERM");
  });
}

try {
  const cli = await bundleCli(scratch);
  const context = process.env.TIDERUN_TEST_CONTEXT;
  say(context ? `Using a new namespace in the context ${context}.` : "Starting a throwaway cluster.");
  const { target, release } = await acquireTarget(scratch);
  await inNamespace(target, (namespace) => tour(cli, target, namespace, interruption.signal)).finally(release);
} catch (error) {
  if (!interruption.signal.aborted) {
    console.error(error instanceof Error ? error.message : error);
    process.exitCode = 1;
  }
}
