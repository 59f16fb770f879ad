// A private cluster with a simulated node, in which tools are timed one at a time.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Api, connect } from "../rig/api.ts";
import { optionsFrom, startCluster, stopCluster } from "../rig/cluster.ts";
import { until, withoutProxies } from "../rig/shell.ts";
import { type App, checkDeployed, type Shape, yamlOf } from "./app.ts";
import { startDelay } from "./delay.ts";
import { awaitIdle, type Cost, timed } from "./measure.ts";
import { type Tool, writeChart } from "./tools.ts";

export const DEPLOYS = ["first", "unchanged", "one image"] as const;
export type Deploy = (typeof DEPLOYS)[number];
export type Timing = Cost & { requests: number; wasIdle: boolean };
export type Sample = Timing & { tool: string; deploy: Deploy };

export type Setting = {
  scratch: string;
  /** The round trip to the API server, in milliseconds. */
  delay: number;
  /** How long to wait for an idle machine before each run, in seconds. */
  idleWait: number;
};

export type Arena = {
  api: Api;
  /** The administrator's, with no delay, for setting things up. */
  kubeconfig: string;
  newNamespace: () => Promise<string>;
  /** Runs commands as the tools' account, untimed. */
  run: (...commands: string[][]) => Promise<unknown>;
  /** Times commands once the machine is idle, and counts their requests. */
  time: (commands: string[][]) => Promise<Timing>;
  /** Times the deploys in order, in a new namespace unless one is given, and checks what each left. */
  deploys: (tool: Tool, shape: Shape, options?: { namespace?: string; only?: readonly Deploy[] }) => Promise<Sample[]>;
};

const RBAC = "rbac.authorization.k8s.io";
const REQUEST_COUNT = /^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="service-accounts".* (\S+)$/m;

/** The tools are the cluster's only service account, so the API server's own count for those is theirs. */
async function accountToken(api: Api): Promise<string> {
  await api.send("POST", `/apis/${RBAC}/v1/clusterrolebindings`, {
    metadata: { name: "bench" },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "ServiceAccount", namespace: "default", name: "default" }],
  });
  const path = "/api/v1/namespaces/default/serviceaccounts/default/token";
  return (await api.send("POST", path, { spec: { expirationSeconds: 86_400 } })).status.token;
}

function arenaFor(api: Api, kubeconfig: string, env: NodeJS.ProcessEnv, { scratch, idleWait }: Setting): Arena {
  const chart = join(scratch, "chart");
  const requestsSoFar = async (): Promise<number> =>
    Number(REQUEST_COUNT.exec(await api.send("GET", "/metrics"))?.[1] ?? 0);
  let namespaces = 0;

  async function newNamespace(): Promise<string> {
    const name = `bench-${++namespaces}`;
    await api.send("POST", "/api/v1/namespaces", { metadata: { name } });
    await until(() => api.send("GET", `/api/v1/namespaces/${name}/serviceaccounts/default`));
    return name;
  }

  const time: Arena["time"] = async (commands) => {
    const before = await requestsSoFar();
    const wasIdle = await awaitIdle(idleWait);
    const cost = await timed(commands, scratch, env);
    return { ...cost, wasIdle, requests: (await requestsSoFar()) - before };
  };

  async function sample(tool: Tool, deploy: Deploy, app: App, namespace: string): Promise<Sample> {
    writeChart(chart, yamlOf(app));
    const { requests, wasIdle, ...cost } = await time(tool.commands({ chart, namespace }));
    await checkDeployed(api, namespace, app);
    const size = `${app.parts * (app.configMaps + 3)} objects, ${app.parts * app.replicas} pods`;
    const notes = `${requests} requests, ${cost.megabytes.toFixed(0)} MB${wasIdle ? "" : ", machine busy"}`;
    process.stderr.write(`${tool.name}, ${size}, ${deploy}: ${cost.seconds.toFixed(2)} s, ${notes}\n`);
    return { ...cost, tool: tool.name, deploy, requests, wasIdle };
  }

  return {
    api,
    kubeconfig,
    time,
    newNamespace,
    run: (...commands) => timed(commands, scratch, env),
    async deploys(tool, shape, { namespace, only = DEPLOYS } = {}) {
      const home = namespace ?? (await newNamespace());
      const samples: Sample[] = [];
      for (const deploy of only)
        samples.push(await sample(tool, deploy, { ...shape, changed: deploy === "one image" }, home));
      return samples;
    },
  };
}

/** A new cluster is quicker than emptying a used one, and owes nothing to what ran before. */
export async function inArena<T>(setting: Setting, body: (arena: Arena) => Promise<T>): Promise<T> {
  const cluster = await startCluster(optionsFrom("simulated"));
  const api = connect(cluster.kubeconfig);
  const config = JSON.parse(readFileSync(cluster.kubeconfig, "utf8"));
  const server = new URL(config.clusters[0].cluster.server);
  const relay = setting.delay > 0 ? await startDelay(Number(server.port), setting.delay) : undefined;
  try {
    config.clusters[0].cluster.server = `https://127.0.0.1:${relay?.port ?? server.port}`;
    config.users[0].user = { token: await accountToken(api) };
    const kubeconfig = join(setting.scratch, "kubeconfig");
    writeFileSync(kubeconfig, JSON.stringify(config), { mode: 0o600 });
    const caches = { KUBECACHEDIR: join(setting.scratch, "cache"), HELM_CACHE_HOME: join(setting.scratch, "helm") };
    const env = { ...withoutProxies(process.env), ...caches, PATH: cluster.path, KUBECONFIG: kubeconfig };
    return await body(arenaFor(api, cluster.kubeconfig, env, setting));
  } finally {
    relay?.close();
    await stopCluster(cluster);
  }
}
