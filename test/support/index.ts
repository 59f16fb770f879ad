import { test as base, inject, type TestAPI } from "vitest";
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

const withSandbox = base.extend({
  // oxlint-disable-next-line no-empty-pattern -- vitest reads this pattern to learn what a fixture needs.
  sandbox: async ({}, use: Use) => {
    const sandbox = await openSandbox();
    await use(sandbox);
    await sandbox.close();
  },
  ...Object.fromEntries(PARTS.map((part) => [part, ({ sandbox }: Fixtures, use: Use) => use(sandbox[part])])),
}) as unknown as TestAPI<Fixtures>;

/**
 * A test with a namespace of its own. It takes the parts of a `Sandbox` by name. It is made concurrent here because
 * vitest reads `sequence.concurrent` only from the root of its config, where it would reach the unit tests too.
 */
export const test = withSandbox.concurrent as TestAPI<Fixtures>;

/** The same, for tests that must run one after another. */
export const serialTest = withSandbox as TestAPI<Fixtures>;

/** The same, for a test that needs containers to really run. On a simulated node it is skipped, and listed. */
export const containerTest = withSandbox.extend<{ containers: void }>({
  containers: [
    async ({ skip }, use) => {
      skip(!inject("target").containers, NEEDS_CONTAINERS);
      await use();
    },
    { auto: true },
  ],
}).concurrent as TestAPI<Fixtures>;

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
    stopApiServer: () => command(cluster.folder, "stop-api-server"),
    startApiServer: () => command(cluster.folder, "start-api-server"),
    stop: () => stopCluster(cluster),
  };
}
