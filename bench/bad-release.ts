// What a bad release costs its users: requests that fail, counted at a real Gateway.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Json } from "../rig/api.ts";
import { until, withoutProxies } from "../rig/shell.ts";
import { acquireTarget, type Target } from "../rig/target.ts";
import { type Answer, COUNTERS, countingApp, httpRoute, openEdge } from "../test/support/edge.ts";
import { service } from "../test/support/manifests.ts";
import { median } from "./measure.ts";
import { count, table } from "./tables.ts";
import { type Job, type Tool, writeChart } from "./tools.ts";

/** Requests a second. */
const RATE = 30;
/** A tool that notices nothing would cost without end, so its requests are counted for this many seconds. */
const WINDOW = 120;
/** Requests go on for this many seconds after tiderun has ended, in case the Gateway lags behind it. */
const AFTERWARDS = 3;
const DEFAULT_STEPS = "10%:2m, 50%:2m";

type Plan = { scratch: string; cli: string[]; peers: Tool[]; repeats: number };

type Release = {
  name: string;
  /** The share of its requests that the new version fails. */
  failing: number;
  steps: string;
  /** What to run once the deploy has ended. */
  next?: "abort";
};

const BAD: Release[] = [
  { name: "Fails every request", failing: 1, steps: DEFAULT_STEPS },
  { name: "Fails 5%", failing: 0.05, steps: DEFAULT_STEPS },
];
/** Requests can be lost only when traffic moves, so these steps are short. */
const GOOD: Release[] = [
  { name: "Good", failing: 0, steps: "10%:10s, 50%:10s" },
  { name: "Good, and aborted at 50%", failing: 0, steps: "10%:10s, 50%:10s, hold", next: "abort" },
];

/** `seconds` are from the start of the deploy to the last request that failed. */
type Outcome = { code: number; sent: number; failed: number; seconds: number };

function canary(cli: string[]): Tool {
  const commands = (job: Job): string[][] => [
    [...cli, "deploy", "--config", join(job.chart, "tiderun.yaml"), "-n", job.namespace],
  ];
  return { name: "tiderun", commands };
}

/** Each peer is given its best chance: Helm is told to roll back. */
function rivalsAmong(peers: readonly Tool[]): Tool[] {
  const rollingBack = ({ name, commands }: Tool): Tool => ({
    name,
    commands: (job) => commands(job).map((words) => (name === "helm" ? [...words, "--rollback-on-failure"] : words)),
  });
  return peers.filter(({ name }) => ["kubectl", "helm"].includes(name)).map(rollingBack);
}

/** The exit code of the first command that fails, or else 0. */
async function run(commands: string[][], env: NodeJS.ProcessEnv): Promise<{ code: number; output: string }> {
  let output = "";
  for (const [program = "", ...args] of commands) {
    const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"] });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
    const [code] = await once(child, "close");
    if (code !== 0) return { code, output };
  }
  return { code: 0, output };
}

function appOf(version: string, failing: number, steps: string | undefined): Json {
  if (steps) {
    const annotations = { "tiderun.dev/strategy": "canary", "tiderun.dev/canary-steps": steps };
    return countingApp({ version, failing, replicas: 2, annotations });
  }
  // An old pod outlives its endpoint, so that the rolling update itself loses no request.
  const container = { lifecycle: { preStop: { sleep: { seconds: 3 } } } };
  return countingApp({ version, failing, replicas: 2, container, pod: { terminationGracePeriodSeconds: 5 } });
}

function costOf(answers: readonly Answer[], from: number, to: number): Omit<Outcome, "code"> {
  const sent = answers.filter(({ time }) => time >= from && time <= to);
  const failed = sent.filter(({ status }) => status !== 200);
  return { sent: sent.length, failed: failed.length, seconds: ((failed.at(-1)?.time ?? NaN) - from) / 1000 };
}

/** Deploys a good version in a new namespace, and then the release, under steady requests. */
async function trial(plan: Plan, target: Target, tool: Tool, release: Release): Promise<Outcome> {
  const { send } = connect(target.kubeconfig);
  const created = await send("POST", "/api/v1/namespaces", { metadata: { generateName: "tiderun-bench-" } });
  const namespace: string = created.metadata.name;
  const job = { namespace, chart: join(plan.scratch, namespace) };
  const env = { ...withoutProxies(process.env), PATH: target.path, KUBECONFIG: target.kubeconfig };
  const isOwn = tool.name === "tiderun";
  const cleanUps: (() => unknown)[] = [() => send("DELETE", `/api/v1/namespaces/${namespace}`)];
  try {
    await until(() => send("GET", `/api/v1/namespaces/${namespace}/serviceaccounts/default`));
    const edge = await openEdge({ target, namespace, later: (cleanUp) => cleanUps.unshift(cleanUp) });
    const checks = [{ name: "errors", target: "Deployment/web", ...COUNTERS }];
    const config = { release: "app", sources: [{ files: ["templates"] }], prometheus: edge.prometheus, checks };
    mkdirSync(job.chart);
    writeFileSync(join(job.chart, "tiderun.yaml"), JSON.stringify(config));
    const write = (version: string, failing: number): void => {
      const objects = [appOf(version, failing, isOwn ? release.steps : undefined), service(), httpRoute(edge)];
      writeChart(job.chart, objects.map((object) => JSON.stringify(object)).join("\n---\n"));
    };

    write("v1", 0);
    const first = await run(tool.commands(job), env);
    if (first.code !== 0) throw new Error(`${tool.name} could not deploy the good version:\n${first.output}`);
    const stream = await edge.stream({ rate: RATE });
    write("v2", release.failing);
    const begun = Date.now();
    const next = release.next ? [[...plan.cli, release.next, "app", "-n", namespace]] : [];
    const { code, output } = await run([...tool.commands(job), ...next], env);
    const end = isOwn ? Date.now() + AFTERWARDS * 1000 : begun + WINDOW * 1000;
    await sleep(Math.max(0, end - Date.now()));
    const answers = await stream.stop();
    if (code !== 0 && !output.includes("[check-failed]")) throw new Error(`${tool.name} failed:\n${output}`);
    if (!answers.some(({ body }) => body === "v2")) throw new Error(`No request reached the new version:\n${output}`);

    const outcome = { code, ...costOf(answers, begun, end) };
    process.stderr.write(`${tool.name}, ${release.name}: exit ${code}, ${outcome.failed} of ${outcome.sent} failed\n`);
    return outcome;
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

function rowOf(release: Release, tool: Tool, outcomes: readonly Outcome[]): string[] {
  const spread = (values: number[]): string => {
    const [least, most] = [count(Math.min(...values)), count(Math.max(...values))];
    return count(median(values)) + (least === most ? "" : ` (${least} to ${most})`);
  };
  const times = outcomes.map(({ seconds }) => seconds).filter(Number.isFinite);
  const caught = outcomes.filter(({ code }) => code !== 0).length;
  const isOver = release.failing === 0 || caught === outcomes.length;
  return [
    release.name,
    tool.name,
    `${caught} of ${outcomes.length}`,
    spread(outcomes.map(({ failed }) => failed)),
    count(median(outcomes.map(({ sent }) => sent))),
    times.length === 0 ? "" : isOver ? spread(times) : `over ${WINDOW}`,
  ];
}

export async function badRelease(plan: Plan): Promise<string> {
  const { target, release: stop } = await acquireTarget(plan.scratch);
  const own = canary(plan.cli);
  // Most of a trial is waiting, so those of one release run side by side, each with its own namespace and requests.
  const rowsFor = (release: Release, tools: Tool[]): Promise<string[][]> =>
    Promise.all(
      tools.map(async (tool) => {
        const runs = Array.from({ length: tool === own ? plan.repeats : 1 }, () => trial(plan, target, tool, release));
        return rowOf(release, tool, await Promise.all(runs));
      }),
    );
  try {
    const rows: string[][] = [];
    for (const release of BAD) rows.push(...(await rowsFor(release, [own, ...rivalsAmong(plan.peers)])));
    for (const release of GOOD) rows.push(...(await rowsFor(release, [own])));
    const header = ["New version", "Tool", "Judged bad", "Failed requests", "Of", "Seconds to the last"];
    return table(`The cost of a bad release, at ${RATE} requests a second`, header, rows, []);
  } finally {
    await stop();
  }
}
