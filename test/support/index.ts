import { test as base, inject, type TestAPI, type TestContext } from "vitest";
import { type ClusterOptions, command, optionsFrom, startCluster, stopCluster } from "../../rig/cluster.ts";
import type { Target } from "../../rig/target.ts";
import { openSandbox, type Sandbox } from "./sandbox.ts";
import { NEEDS_CONTAINERS } from "./skipped.ts";

export { describe, expect } from "vitest";
export type { Json } from "../../rig/api.ts";
export { onPath, until } from "../../rig/shell.ts";
export * from "./manifests.ts";
export { succeeds } from "./process.ts";
export { openSandbox, type Sandbox, toYaml } from "./sandbox.ts";

type Fixtures = Omit<Sandbox, "close"> & { sandbox: Sandbox };
type Use = (value: unknown) => Promise<void>;

const PARTS: (keyof Sandbox)[] = [
  "api",
  "apply",
  "deploy",
  "file",
  "folder",
  "gate",
  "get",
  "kubeconfigFor",
  "kubectl",
  "list",
  "logs",
  "namespace",
  "options",
  "patch",
  "remove",
  "removeLater",
  "spawn",
  "start",
  "startDeploy",
  "tiderun",
  "traffic",
];

function withSandbox(open: (context: Pick<TestContext, "skip">) => Promise<Sandbox>): TestAPI<Fixtures> {
  return base.extend({
    sandbox: async ({ skip }: TestContext, use: Use) => {
      const sandbox = await open({ skip });
      await use(sandbox);
      await sandbox.close();
    },
    ...Object.fromEntries(PARTS.map((part) => [part, ({ sandbox }: Fixtures, use: Use) => use(sandbox[part])])),
  }) as unknown as TestAPI<Fixtures>;
}

/** Opens a sandbox where containers really run. If there is no such cluster, the test is skipped, and listed. */
export function openContainerSandbox({ skip }: Pick<TestContext, "skip">): Promise<Sandbox> {
  skip(!inject("containerTarget").containers, NEEDS_CONTAINERS);
  return openSandbox(inject("containerTarget"));
}

/**
 * A test with a namespace of its own, on the simulated node. It takes the parts of a `Sandbox` by name.
 * It is made concurrent here because vitest reads `sequence.concurrent` only from the root of its config, where it
 * would reach the unit tests too.
 */
export const test = withSandbox(() => openSandbox()).concurrent as TestAPI<Fixtures>;

/** The same, for a test of how the process itself starts, prints and ends. Each command gets a new one. */
export const processTest = withSandbox(() => openSandbox(inject("target"), { newProcesses: true }))
  .concurrent as TestAPI<Fixtures>;

/** The same, for a test that needs containers to really run. */
export const containerTest = withSandbox(openContainerSandbox).concurrent as TestAPI<Fixtures>;

export type PrivateCluster = Target & {
  stopApiServer: () => Promise<void>;
  startApiServer: () => Promise<void>;
  stop: () => Promise<void>;
};

/** A cluster with a simulated node, for faults that would disturb other tests. Pass it to `openSandbox`. */
export async function privateCluster(options?: ClusterOptions): Promise<PrivateCluster> {
  const cluster = await startCluster({ ...optionsFrom("simulated"), ...options });
  return {
    ...cluster,
    throwaway: true,
    stopApiServer: () => command(cluster.folder, "stop-api-server"),
    startApiServer: () => command(cluster.folder, "start-api-server"),
    stop: () => stopCluster(cluster),
  };
}
