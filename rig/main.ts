import { spawnSync } from "node:child_process";
import { delimiter } from "node:path";
import { Command } from "commander";
import { type Cluster, command, findCluster, optionsFrom, startCluster, stopCluster } from "./cluster.ts";

const rig = new Command("rig")
  .description("A one-node Kubernetes cluster for developing tiderun")
  .option("--name <name>", "which cluster, when there are several", "dev")
  .enablePositionalOptions();
const name = (): string => rig.opts().name;
/** The simulated cluster that runs beside a real one, for the tests that need no container. */
const companionName = (): string => `${name()}-sim`;

async function running(): Promise<Cluster> {
  return (await findCluster(name())) ?? rig.error(`No cluster named ${name()} is running. Start it with "up".`);
}

function printExports({ kubeconfig, context, path }: Cluster, companion?: Cluster): void {
  const quote = (text = ""): string => `'${text.replaceAll("'", String.raw`'\''`)}'`;
  console.log(`export KUBECONFIG=${quote(kubeconfig)} TIDERUN_TEST_CONTEXT=${context}`);
  console.log(`export TIDERUN_TEST_SIMULATED=${quote(companion?.kubeconfig)}`);
  console.log(`export PATH=${quote(path.split(delimiter)[0])}:"$PATH"`);
  console.log('export NO_PROXY="127.0.0.1,${NO_PROXY:-${no_proxy:-}}"; export no_proxy="$NO_PROXY"');
}

rig
  .command("up")
  .description("install what is missing, start the cluster unless it is running, and print its shell settings")
  .option("--kubernetes <version>", "a version that conda-forge has")
  .option("--node <kind>", "real or simulated (default: real as root on Debian or Ubuntu)")
  .option("--port <port>", "the API server's port on 127.0.0.1 (default: a free one)", Number)
  .action(async ({ node, kubernetes, port }) => {
    const options = optionsFrom(node, kubernetes);
    const cluster = (await findCluster(name())) ?? (await startCluster({ ...options, name: name(), port }));
    if (!cluster.containers) return printExports(cluster);
    const companion = { ...options, name: companionName(), containers: false };
    printExports(cluster, (await findCluster(companion.name)) ?? (await startCluster(companion)));
  });

rig
  .command("env")
  .description("print the shell settings again")
  .action(async () => printExports(await running(), await findCluster(companionName())));

rig
  .command("exec <program> [args...]")
  .description("run a program on the cluster's network, where pods and Services answer")
  .passThroughOptions()
  .action(async (program: string, args: string[]) => {
    const { containers, pid, folder, path } = await running();
    if (!containers) rig.error("A simulated node has no network.");
    const env = { ...process.env, PATH: path, KUBECONFIG: `${folder}/inner-kubeconfig`, no_proxy: "*", NO_PROXY: "*" };
    const { status } = spawnSync("nsenter", [`--target=${pid}`, "--net", program, ...args], { env, stdio: "inherit" });
    process.exitCode = status ?? 1;
  });

rig
  .command("restart-api-server")
  .description("kill the API server and start it again, with its data kept")
  .action(async () => {
    const { folder } = await running();
    await command(folder, "stop-api-server");
    await command(folder, "start-api-server");
  });

rig
  .command("down")
  .description("stop the cluster and delete its state")
  .action(async () => {
    for (const each of [name(), companionName()]) {
      const cluster = await findCluster(each);
      if (cluster) await stopCluster(cluster);
    }
  });

await rig.parseAsync().catch((error: Error) => rig.error(error.message));
