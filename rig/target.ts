import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, type Json } from "./api.ts";
import { optionsFrom, startCluster, stopCluster } from "./cluster.ts";
import { capture, onPath } from "./shell.ts";
import { SIMULATED_LABEL } from "./simulated-node.ts";
import { DEFAULT_KUBERNETES, installKubernetes, toolsPath } from "./tools.ts";

/** The cluster that the tests or the demo use. Its kubeconfig holds no other context. */
export type Target = { kubeconfig: string; context: string; containers: boolean; path: string };

/** The cluster that TIDERUN_TEST_CONTEXT names, or else a throwaway one. The current context is never used. */
export async function acquireTarget(scratch: string): Promise<{ target: Target; release: () => Promise<void> }> {
  const context = process.env.TIDERUN_TEST_CONTEXT;
  if (!context) {
    const cluster = await startCluster(optionsFrom());
    return { target: cluster, release: () => stopCluster(cluster) };
  }

  const path = toolsPath(DEFAULT_KUBERNETES);
  if (!onPath("kubectl", path)) await installKubernetes(DEFAULT_KUBERNETES);
  const view = ["config", "view", "--minify", "--flatten", "--output=json", `--context=${context}`];
  const kubeconfig = join(scratch, "kubeconfig");
  writeFileSync(kubeconfig, await capture("kubectl", view, { env: { ...process.env, PATH: path } }), { mode: 0o600 });
  const nodes = await connect(kubeconfig).send("GET", "/api/v1/nodes");
  const containers = !nodes.items.some((node: Json) => node.metadata.labels?.[SIMULATED_LABEL]);
  return { target: { kubeconfig, context, containers, path }, release: async () => {} };
}
