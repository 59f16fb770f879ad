import { existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect, type Json } from "./api.ts";
import { type ClusterOptions, optionsFrom, startCluster, stopCluster } from "./cluster.ts";
import { CONTEXT } from "./credentials.ts";
import { capture, onPath } from "./shell.ts";
import { SIMULATED_LABEL } from "./simulated-node.ts";
import { canRunContainers, DEFAULT_KUBERNETES, installKubernetes, toolsPath } from "./tools.ts";

/** The cluster that the tests or the demo use. Its kubeconfig holds no other context. */
export type Target = {
  kubeconfig: string;
  context: string;
  containers: boolean;
  path: string;
  /** It ends with this run, so nothing in it needs tidying away. */
  throwaway?: boolean;
  /** The state folder, when the cluster is the rig's own. */
  folder?: string;
};

export type Acquired = { target: Target; release: () => Promise<void> };

async function throwaway(options: ClusterOptions): Promise<Acquired> {
  const cluster = await startCluster(options);
  return { target: { ...cluster, throwaway: true }, release: () => stopCluster(cluster) };
}

/** A cluster that is already running. Its context is copied to the file `kubeconfig`. */
async function existing(context: string, kubeconfig: string, source = process.env.KUBECONFIG): Promise<Acquired> {
  const path = toolsPath(DEFAULT_KUBERNETES);
  if (!onPath("kubectl", path)) await installKubernetes(DEFAULT_KUBERNETES);
  const view = ["config", "view", "--minify", "--flatten", "--output=json", `--context=${context}`];
  const env = { ...process.env, PATH: path, KUBECONFIG: source };
  writeFileSync(kubeconfig, await capture("kubectl", view, { env }), { mode: 0o600 });
  const nodes = await connect(kubeconfig).send("GET", "/api/v1/nodes");
  const containers = !nodes.items.some((node: Json) => node.metadata.labels?.[SIMULATED_LABEL]);
  const beside = dirname(source ?? "");
  const folder = context === CONTEXT && existsSync(join(beside, "cluster.json")) ? beside : undefined;
  return { target: { kubeconfig, context, containers, path, folder }, release: async () => {} };
}

/** The cluster that TIDERUN_TEST_CONTEXT names, or else a throwaway one. The current context is never used. */
export function acquireTarget(scratch: string): Promise<Acquired> {
  const context = process.env.TIDERUN_TEST_CONTEXT;
  return context ? existing(context, join(scratch, "kubeconfig")) : throwaway(optionsFrom());
}

/**
 * The clusters of a test run: `main` as above, and `simulated` for the tests that need no container, since a real pod
 * costs far more. There is no second one if the first is simulated, or if TIDERUN_TEST_CONTEXT is given alone.
 */
export async function acquireTargets(scratch: string): Promise<{ main: Acquired; simulated?: Acquired }> {
  const { TIDERUN_TEST_CONTEXT: context, TIDERUN_TEST_SIMULATED: running } = process.env;
  if (context) {
    const main = await acquireTarget(scratch);
    return { main, simulated: running ? await existing(CONTEXT, join(scratch, "simulated"), running) : undefined };
  }
  const { kubernetes = DEFAULT_KUBERNETES, containers = canRunContainers() } = optionsFrom();
  // Left to the two clusters, the install would run twice at once.
  await installKubernetes(kubernetes);
  const [main, simulated] = await Promise.all([
    throwaway({ kubernetes, containers }),
    containers ? throwaway({ kubernetes, containers: false }) : undefined,
  ]);
  return { main, simulated };
}
