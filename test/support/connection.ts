// Fixtures for the tests of src/kube. Whatever they open is closed when the test ends.
import { readFileSync } from "node:fs";
import { test as base, type TestAPI, type TestContext } from "vitest";
import { connect } from "../../src/kube/connect.ts";
import type { ProcessEnvironment } from "../../src/kube/resolve-context.ts";
import type { Cluster, Collection, ConnectionOptions } from "../../src/kube/types.ts";
import type { TiderunEvent } from "../../src/model/events.ts";
import { TYPES } from "../../src/model/resource-type.ts";
import { type FaultProxy, type FaultProxyOptions, startFaultProxy } from "./fault-proxy.ts";
import { configMap, type Json, openContainerSandbox, openSandbox, type Sandbox, until } from "./index.ts";

export type Connection = Cluster & { events: TiderunEvent[] };

/** What a `follow` has reported so far. `ended` resolves to the error, if there was one. */
export type View = {
  names: () => string[];
  changes: string[];
  lists: number;
  contact: boolean[];
  ended: Promise<unknown>;
};

export type Kit = Sandbox & {
  open: (options?: ConnectionOptions, related?: ProcessEnvironment) => Promise<Connection>;
  /** A fault proxy, and a connection through it. */
  proxied: (options?: FaultProxyOptions & ConnectionOptions) => Promise<{ proxy: FaultProxy; cluster: Connection }>;
  /** A copy of a kubeconfig, with fields laid over its cluster, and its user replaced. */
  variant: (kubeconfig: string, changes: { cluster?: object; user?: object }) => string;
  /** A ConfigMap that `maps` selects. */
  map: (name: string, data?: Record<string, string>) => Json;
  maps: Collection;
  /** Follows a collection, and resolves after its first list. */
  view: (cluster: Cluster, collection?: Collection) => Promise<View>;
};

export function kitFor(box: Sandbox, later: Kit["later"]): Kit {
  const { namespace } = box;
  const maps = { type: TYPES.ConfigMap, namespace, labelSelector: "test=kube" };
  let variants = 0;

  const open: Kit["open"] = async (options, related) => {
    const events: TiderunEvent[] = [];
    const kubeconfig = related ? undefined : box.options.kubeconfig;
    const cluster = await connect({ kubeconfig, ...options, emit: (event) => events.push(event) }, related);
    later(cluster.close);
    return { ...cluster, events };
  };

  return {
    ...box,
    open,
    maps,
    later,
    async proxied(options = {}) {
      const proxy = await startFaultProxy(options.kubeconfig ?? box.options.kubeconfig, options);
      later(proxy.close);
      return { proxy, cluster: await open({ ...options, kubeconfig: proxy.kubeconfig }) };
    },
    variant(kubeconfig, { cluster, user }) {
      const config = JSON.parse(readFileSync(kubeconfig, "utf8"));
      Object.assign(config.clusters[0].cluster, cluster);
      if (user) config.users[0].user = user;
      return box.file(`kubeconfig-${++variants}`, JSON.stringify(config));
    },
    map: (name, data) => ({ ...configMap({ data }), metadata: { name, namespace, labels: { test: "kube" } } }),
    async view(cluster, collection = maps) {
      let names = new Set<string>();
      const seen = { names: () => [...names].toSorted(), changes: [] as string[], lists: 0, contact: [] as boolean[] };
      const following = cluster.follow(
        collection,
        {
          onList(items) {
            names = new Set(items.map(({ metadata }) => metadata.name));
            seen.lists++;
          },
          onChange({ kind, metadata: { name } }, deleted) {
            names[deleted ? "delete" : "add"](name);
            seen.changes.push(`${deleted ? "-" : "+"}${kind}/${name}`);
          },
          onContact: (current) => seen.contact.push(current),
        },
        new AbortController().signal,
      );
      const ended = following.catch((error: unknown) => error);
      await until(() => seen.lists > 0);
      return Object.assign(seen, { ended });
    },
  };
}

function withKit(open: (context: Pick<TestContext, "skip">) => Promise<Sandbox>): TestAPI<{ kit: Kit }> {
  return base.extend<{ kit: Kit }>({
    kit: async ({ skip }, use) => {
      const box = await open({ skip });
      const cleanUps: (() => unknown)[] = [];
      await use(kitFor(box, (cleanUp) => void cleanUps.unshift(cleanUp)));
      for (const cleanUp of cleanUps) await cleanUp();
      await box.close();
    },
  }).concurrent as TestAPI<{ kit: Kit }>;
}

export const test = withKit(() => openSandbox());
export const containerTest = withKit(openContainerSandbox);
