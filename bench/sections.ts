// Each part of the benchmark. It resolves to its tables.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { until } from "../rig/shell.ts";
import { deploy as deployRelease } from "../src/commands/deploy.ts";
import { OWN_SELECTOR, type Shape, shapeOf, SMALL, yamlOf } from "./app.ts";
import { type Arena, type Deploy, DEPLOYS, inArena, type Sample, type Setting, type Timing } from "./arena.ts";
import { badRelease } from "./bad-release.ts";
import { manyEnvironments } from "./environments.ts";
import { awaitIdle, median, timed } from "./measure.ts";
import { count, figure, growthTable, raceTable, summarise, table } from "./tables.ts";
import { tiderun, type Tool } from "./tools.ts";

export type Plan = Setting & {
  cli: string[];
  sizes: number[];
  peers: Tool[];
  repeats: number;
  /** From `LARGE` objects up, where a peer takes minutes. */
  largePeers: Tool[];
  largeRepeats: number;
  /** Multiplies the sizes of the sections on growth and crowding. */
  scale: number;
};

const LARGE = 1000;
const START_UPS = 21;
const TINY: Shape = { ...SMALL, parts: 1 };

/** Fills the tools' caches of discovery and schemas, and the server's own, as earlier deploys would have. */
async function warmUp(arena: Arena, tools: Tool[]): Promise<void> {
  for (const tool of tools) await arena.deploys({ ...tool, name: `warming ${tool.name}` }, TINY, { only: ["first"] });
}

function race(plan: Plan, objects: number): Promise<string> {
  const [peers, peerRepeats] = objects >= LARGE ? [plan.largePeers, plan.largeRepeats] : [plan.peers, plan.repeats];
  const own = tiderun(plan.cli);
  return inArena(plan, async (arena) => {
    await warmUp(arena, [own, ...peers]);
    const samples: Sample[] = [];
    for (let round = 0; round < Math.max(plan.repeats, peerRepeats); round++) {
      const tools = [...(round < plan.repeats ? [own] : []), ...(round < peerRepeats ? peers : [])];
      const lead = round % tools.length;
      for (const tool of [...tools.slice(lead), ...tools.slice(0, lead)])
        samples.push(...(await arena.deploys(tool, shapeOf(objects))));
    }
    return raceTable(objects, plan.delay, samples);
  });
}

async function startUp({ cli, scratch, idleWait }: Plan): Promise<string> {
  const commands = Object.entries({
    "An empty Node program": [process.execPath, "--eval", ""],
    "`tiderun --help`": [...cli, "--help"],
    "`tiderun --version`": [...cli, "--version"],
  }).map(([name, command]) => ({ name, command, times: [] as number[] }));
  const wasIdle = await awaitIdle(idleWait);
  for (let round = 0; round < START_UPS; round++)
    for (const { command, times } of commands) times.push((await timed([command], scratch, process.env)).seconds);
  const empty = median(commands[0]?.times ?? []);
  const rows = commands.map(({ name, times }) => {
    const ratio = median(times) / empty;
    return [name, count(median(times) * 1000), figure(ratio)];
  });
  return table("Start-up", ["Command", "Milliseconds", "Ratio"], rows, [{ wasIdle }]);
}

function growth(plan: Plan, title: string, [few, many]: [Shape, Shape], only: readonly Deploy[]): Promise<string> {
  const own = tiderun(plan.cli);
  return inArena(plan, async (arena) => {
    await warmUp(arena, [own]);
    return growthTable(title, await arena.deploys(own, few, { only }), await arena.deploys(own, many, { only }));
  });
}

function moreObjects(plan: Plan): Promise<string> {
  const few = Math.ceil(100 * plan.scale) * 10;
  return growth(plan, `${count(few * 10)} objects against ${count(few)}`, [shapeOf(few), shapeOf(few * 10)], DEPLOYS);
}

function morePods(plan: Plan): Promise<string> {
  const few = Math.ceil(500 * plan.scale);
  const title = `One Deployment of ${count(few * 10)} pods against ${count(few)}`;
  const shapes: [Shape, Shape] = [
    { ...TINY, replicas: few },
    { ...TINY, replicas: few * 10 },
  ];
  return growth(plan, title, shapes, ["first", "unchanged"]);
}

/** The pods name a scheduler that is not there, which spares the time of running them. */
async function fill({ api }: Arena, namespace: string, strangers: number): Promise<void> {
  const data = { token: Buffer.alloc(1024, "x").toString("base64") };
  const spec = { schedulerName: "none", containers: [{ name: "main", image: "busybox:1.36" }] };
  await pLimit(16).map(Array(strangers).keys(), async (index) => {
    const metadata = { name: `stranger-${index}`, labels: { app: `stranger-${index % 50}` } };
    await api.send("POST", `/api/v1/namespaces/${namespace}/secrets`, { metadata, data });
    await api.send("POST", `/api/v1/namespaces/${namespace}/pods`, { metadata, spec });
  });
}

function crowd(plan: Plan): Promise<string> {
  const strangers = Math.ceil(5000 * plan.scale);
  const own = tiderun(plan.cli);
  return inArena(plan, async (arena) => {
    const empty = { namespace: await arena.newNamespace(), samples: [] as Sample[] };
    const crowded = { namespace: await arena.newNamespace(), samples: [] as Sample[] };
    await fill(arena, crowded.namespace, strangers);
    await warmUp(arena, [own]);
    for (let round = 0; round < plan.repeats; round++) {
      for (const { namespace, samples } of [empty, crowded]) {
        samples.push(...(await arena.deploys(own, SMALL, { namespace })));
        await arena.run([...plan.cli, "delete", "app", "-n", namespace, "--yes"]);
        const pods = `/api/v1/namespaces/${namespace}/pods?${OWN_SELECTOR}`;
        await until(async () => (await arena.api.send("GET", pods)).items.length === 0);
      }
    }
    const rows = DEPLOYS.map((deploy) => {
      const [alone, among] = [summarise(empty.samples, deploy).seconds, summarise(crowded.samples, deploy).seconds];
      const added = (among / alone - 1) * 100;
      return [deploy, figure(alone), figure(among), `${count(added)}%`];
    });
    const title = `12 objects among ${count(strangers)} Secrets and ${count(strangers)} pods of other owners`;
    const header = ["Deploy", "Seconds alone", "Seconds among them", "Added"];
    return table(title, header, rows, [...empty.samples, ...crowded.samples]);
  });
}

/** A new namespace in which each release has a Deployment with one pod, a Service and their config. */
async function withReleases({ newNamespace, kubeconfig }: Arena, scratch: string, releases: number): Promise<string> {
  const namespace = await newNamespace();
  await pLimit(4).map(Array(releases).keys(), async (index) => {
    const release = `app-${index}`;
    const file = join(scratch, `${release}.yaml`);
    writeFileSync(file, yamlOf({ ...TINY, changed: false }).replaceAll("part-0", release));
    const { outcome, problems } = await deployRelease({ kubeconfig, namespace, release, files: [file], settle: 0 });
    if (outcome !== "succeeded") throw new Error(JSON.stringify(problems));
  });
  return namespace;
}

function manyReleases(plan: Plan): Promise<string> {
  const releases = Math.ceil(200 * plan.scale);
  return inArena(plan, async (arena) => {
    const one = { namespace: await withReleases(arena, plan.scratch, 1), runs: [] as Timing[] };
    const many = { namespace: await withReleases(arena, plan.scratch, releases), runs: [] as Timing[] };
    for (let round = 0; round < plan.repeats; round++)
      for (const { namespace, runs } of [one, many])
        runs.push(await arena.time([[...plan.cli, "list", "-n", namespace]]));
    const medians = (field: "seconds" | "requests"): number[] =>
      [many, one].map(({ runs }) => median(runs.map((run) => run[field])));
    const [slow = NaN, quick = NaN] = medians("seconds");
    const row = [
      "`list`",
      `${figure(slow)} / ${figure(quick)} = ${figure(slow / quick)}`,
      medians("requests").map(count).join(" / "),
    ];
    const title = `${count(releases)} releases against one`;
    return table(title, ["Command", "Seconds", "Requests"], [row], [...one.runs, ...many.runs]);
  });
}

/** By name, the measurements of each section. */
export const SECTIONS: Record<string, (plan: Plan) => (() => Promise<string>)[]> = {
  "start-up": (plan) => [() => startUp(plan)],
  near: (plan) => [() => race({ ...plan, delay: 0, peers: plan.peers.filter(({ name }) => name === "kubectl") }, 12)],
  far: (plan) => plan.sizes.map((objects) => () => race(plan, objects)),
  crowd: (plan) => [() => crowd(plan)],
  objects: (plan) => [() => moreObjects(plan)],
  pods: (plan) => [() => morePods(plan)],
  environments: (plan) => [() => manyEnvironments(plan)],
  releases: (plan) => [() => manyReleases(plan)],
  "bad-release": (plan) => [() => badRelease(plan)],
};
