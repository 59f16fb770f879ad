// `npm run bench`. Tables go to stdout as they are finished, and each run to stderr. docs/speed.md has the method.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { onPath } from "../rig/shell.ts";
import { DEFAULT_KUBERNETES, installKubernetes, toolsPath } from "../rig/tools.ts";
import { bundleCli } from "../scripts/bundle.ts";
import { shapeOf } from "./app.ts";
import { type Plan, SECTIONS } from "./sections.ts";
import { PEERS, type Tool } from "./tools.ts";

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (!(Number(text) >= least)) throw new InvalidArgumentError(`Give a number from ${least} up.`);
    return Number(text);
  };
}

function someOf(names: string[]): (text: string) => string[] {
  return (text) => {
    const chosen = text === "none" ? [] : text.split(",");
    if (chosen.every((name) => names.includes(name))) return chosen;
    throw new InvalidArgumentError(`Choose from ${names.join(", ")}, or none.`);
  };
}

const kubernetes = process.env.TIDERUN_RIG_KUBERNETES || DEFAULT_KUBERNETES;
await installKubernetes(kubernetes);
const present = PEERS.filter(({ name }) => onPath(name, toolsPath(kubernetes))).map(({ name }) => name);
const peersNamed = (names: string[]): Tool[] => PEERS.filter(({ name }) => names.includes(name));

const options = new Command("npm run bench --")
  .option("--only <sections>", "the sections to run", someOf(Object.keys(SECTIONS)), Object.keys(SECTIONS))
  .option("--sizes <objects>", "of the section far", (text) => text.split(",").map(Number), [12, 1000])
  .option("--peers <names>", "the tools to compare with", someOf(present), present)
  .option("--repeats <count>", "runs of each deploy", atLeast(1), 5)
  .option("--large-peers <names>", "the peers from 1,000 objects up (default: --peers)", someOf(present))
  .option("--large-repeats <count>", "runs of each of their deploys", atLeast(1), 1)
  .option("--scale <factor>", "multiplies the sizes of crowd, objects and pods", atLeast(0.01), 1)
  .option("--delay <milliseconds>", "the round trip to the API server", atLeast(0), 40)
  .option("--idle-wait <seconds>", "the longest wait for an idle machine before a run", atLeast(0), 30)
  .option("--profile <folder>", "write a CPU profile of each run of tiderun there")
  .parse()
  .opts();
for (const size of options.sizes) shapeOf(size);

const scratch = mkdtempSync(join(tmpdir(), "tiderun-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
process.on("SIGINT", () => process.exit(130));

const profiling = options.profile ? ["--cpu-prof", `--cpu-prof-dir=${resolve(options.profile)}`] : [];
const plan: Plan = {
  ...(options as Plan),
  scratch,
  cli: [process.execPath, ...profiling, await bundleCli(scratch)],
  peers: peersNamed(options.peers),
  largePeers: peersNamed(options.largePeers ?? options.peers),
};

const machine = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
process.stdout.write(`${machine}, Node ${process.versions.node}, Kubernetes ${kubernetes}.\n\n`);
for (const measure of (options.only as string[]).flatMap((section) => SECTIONS[section]?.(plan) ?? [])) {
  try {
    process.stdout.write(await measure());
  } catch (error) {
    // The other sections are still worth their minutes.
    console.error(error);
    process.exitCode = 1;
  }
}
