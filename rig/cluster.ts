import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { CONTEXT, writeCertificates, writeKubeconfig } from "./credentials.ts";
import { listen } from "./daemon.ts";
import { until } from "./shell.ts";
import type { Orders } from "./supervisor.ts";
import { canRunContainers, DEFAULT_KUBERNETES, installDebianPackages, installKubernetes, toolsPath } from "./tools.ts";

export type ClusterOptions = {
  /** A cluster with a name stays until it is stopped. One without ends with this process at the latest. */
  name?: string;
  kubernetes?: string;
  port?: number;
  /** False gives a simulated node. By default containers are real where they can be. */
  containers?: boolean;
};

export type Cluster = {
  folder: string;
  kubeconfig: string;
  context: string;
  containers: boolean;
  /** A PATH that has kubectl and helm. */
  path: string;
  /** Leads the process group that holds all of the cluster. */
  pid: number;
};

const UNSHARE = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"];
// Process 1 has to reap orphans, which a shell does and Node does not.
const REAPER = ["bash", "-c", '"$@"; exit', "rig"];

function stateFolder(name: string): string {
  if (!/^[\w-]{1,28}$/.test(name)) throw new Error(`A cluster's name is up to 28 letters, digits and dashes: ${name}`);
  return join(tmpdir(), `tiderun-rig-${process.getuid?.()}-${name}`);
}

/** Has the supervisor do something, and resolves once it is done. */
export function command(folder: string, name: "ping" | "stop-api-server" | "start-api-server"): Promise<void> {
  return new Promise((resolve, reject) => {
    const options = { socketPath: join(folder, "control.sock"), path: `/${name}`, agent: false };
    get(options, (reply) => reply.resume().on("end", resolve)).on("error", reject);
  });
}

function isRunning(folder: string): Promise<boolean> {
  return command(folder, "ping").then(
    () => true,
    () => false,
  );
}

export async function findCluster(name: string): Promise<Cluster | undefined> {
  const folder = stateFolder(name);
  return (await isRunning(folder)) ? JSON.parse(readFileSync(join(folder, "cluster.json"), "utf8")) : undefined;
}

export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { kubernetes = DEFAULT_KUBERNETES, containers = canRunContainers() } = options;
  if (containers && !canRunContainers()) throw new Error("Real containers need root on Debian or Ubuntu.");
  const folder = stateFolder(options.name ?? randomBytes(4).toString("hex"));
  if (await isRunning(folder)) throw new Error(`A cluster is already running in ${folder}.`);

  const path = toolsPath(kubernetes);
  await installKubernetes(kubernetes);
  if (containers) await installDebianPackages(path);

  const { server, port } = await listen(options.port ?? 0);
  // With a simulated node the API server takes the port itself.
  if (!containers) server.close();
  server.unref();
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { mode: 0o700 });
  mkdirSync(join(folder, "logs"));
  // Nothing else is inherited: a proxy, or a stray ETCD_ variable, would change how the programs behave.
  // Go's default has the API server collect garbage far more often than a test cluster's memory calls for.
  const env = { PATH: path, HOME: folder, TMPDIR: folder, GOGC: "300" };
  await writeCertificates(folder, env);
  writeKubeconfig(folder, "kubeconfig", port);

  const tsx = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
  const node = [process.execPath, "--import", tsx, join(import.meta.dirname, "supervisor.ts")];
  const [program = "", ...args] = containers ? [...UNSHARE, ...REAPER, ...node] : node;
  const logFile = join(folder, "logs", "supervisor.log");
  const log = openSync(logFile, "w");
  const child = spawn(program, args, { cwd: folder, env, detached: true, stdio: ["ignore", log, log, "ipc"] });
  closeSync(log);
  await once(child, "spawn");

  const kubeconfig = join(folder, "kubeconfig");
  const cluster = { folder, kubeconfig, context: CONTEXT, containers, path, pid: child.pid as number };
  writeFileSync(join(folder, "cluster.json"), JSON.stringify(cluster));
  const orders: Orders = { containers, port, outliveParent: options.name !== undefined };
  child.send(orders, containers ? server : undefined, () => server.close());

  const [outcome] = await Promise.race([once(child, "message"), once(child, "exit")]);
  if (outcome !== "ready") {
    const hint = containers ? "\nWhere namespaces are not allowed, set TIDERUN_RIG_NODE=simulated." : "";
    throw new Error(`The cluster did not start. Its logs are in ${folder}.\n${readFileSync(logFile, "utf8")}${hint}`);
  }
  child.unref();
  child.channel?.unref();
  return cluster;
}

export async function stopCluster({ folder, pid }: Cluster): Promise<void> {
  // While the supervisor answers, its process group cannot have passed to someone else.
  if (await isRunning(folder)) process.kill(-pid, "SIGKILL");
  await until(async () => !(await isRunning(folder)), { what: "the cluster to stop" });
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

/** The settings that `npm test`, the demo and the rig's command line share. */
export function optionsFrom(
  node = process.env.TIDERUN_RIG_NODE,
  kubernetes = process.env.TIDERUN_RIG_KUBERNETES,
): ClusterOptions {
  if (node && node !== "real" && node !== "simulated") throw new Error(`The node is real or simulated, not "${node}".`);
  return { kubernetes: kubernetes || undefined, containers: node ? node === "real" : undefined };
}
