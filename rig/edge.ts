// A real Gateway and a real Prometheus for a cluster with real containers. They start on first use, and end with it.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, openSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { type Api, connect, type Json } from "./api.ts";
import type { Cluster } from "./cluster.ts";
import { NODE_ADDRESS } from "./container-node.ts";
import { INNER_KUBECONFIG } from "./control-plane.ts";
import { configFile } from "./daemon.ts";
import { applyAt, GATEWAY_GROUP, installGatewayApi } from "./gateway-api.ts";
import { until } from "./shell.ts";

export const PARENT_REF = { group: GATEWAY_GROUP, kind: "Gateway", namespace: "edge", name: "public" };
export const PROMETHEUS = { service: "edge/prometheus:9090" };

const CORE = "/api/v1/namespaces/edge";
const GATEWAY = `/apis/${GATEWAY_GROUP}/v1/namespaces/edge/gateways/public`;
const TRAEFIK_METRICS = "127.0.0.1:8082";

const TRAEFIK_FLAGS = [
  "--global.checkNewVersion=false",
  "--global.sendAnonymousUsage=false",
  "--entryPoints.web.address=:80",
  `--entryPoints.metrics.address=${TRAEFIK_METRICS}`,
  "--metrics.prometheus.entryPoint=metrics",
  `--providers.kubernetesGateway.statusAddress.ip=${NODE_ADDRESS}`,
  // Traefik would otherwise rebuild its routes for each change that any test makes to a Service or a Secret.
  "--providers.kubernetesGateway.throttleDuration=250ms",
];

function prometheusConfig(kubeconfig: string): object {
  const pod = "__meta_kubernetes_pod";
  const relabel_configs = [
    { action: "keep", source_labels: [`${pod}_annotation_prometheus_io_scrape`], regex: "true" },
    { source_labels: [`${pod}_annotation_prometheus_io_path`], regex: "(.+)", target_label: "__metrics_path__" },
    { action: "labelmap", regex: `${pod}_label_(.+)` },
    { source_labels: ["__meta_kubernetes_namespace"], target_label: "namespace" },
    { source_labels: [`${pod}_name`], target_label: "pod" },
  ];
  return {
    global: { scrape_interval: "1s" },
    scrape_configs: [
      { job_name: "traefik", static_configs: [{ targets: [TRAEFIK_METRICS] }] },
      { job_name: "pods", kubernetes_sd_configs: [{ role: "pod", kubeconfig_file: kubeconfig }], relabel_configs },
    ],
  };
}

function clusterIn(folder: string): Cluster {
  return JSON.parse(readFileSync(join(folder, "cluster.json"), "utf8"));
}

/** The arguments of `nsenter` for a program that is on the cluster's network, and ends with the cluster. */
export function insideCluster(folder: string): string[] {
  const namespaces = `/proc/${clusterIn(folder).pid}/ns`;
  return [`--net=${namespaces}/net`, `--pid=${namespaces}/pid_for_children`];
}

/** Starts a program unless it is running. It holds a lock for as long as it runs, so a second one ends at once. */
function startOnce({ folder, path }: Cluster, program: string, args: string[]): void {
  const log = openSync(join(folder, "logs", `${program}.log`), "a");
  const env = { PATH: path, HOME: folder, KUBECONFIG: join(folder, INNER_KUBECONFIG), GOMAXPROCS: "1" };
  const command = [...insideCluster(folder), "flock", "--nonblock", `${program}.lock`, program, ...args];
  spawn("nsenter", command, { cwd: folder, env, detached: true, stdio: ["ignore", log, log] }).unref();
  closeSync(log);
}

async function createGateway(send: Api["send"]): Promise<void> {
  const apiVersion = `${GATEWAY_GROUP}/v1`;
  await installGatewayApi(send);
  await applyAt(send, `/apis/${apiVersion}/gatewayclasses/traefik`, {
    apiVersion,
    kind: "GatewayClass",
    spec: { controllerName: "traefik.io/gateway-controller" },
  });
  const listeners = [{ name: "web", port: 80, protocol: "HTTP", allowedRoutes: { namespaces: { from: "All" } } }];
  await applyAt(send, GATEWAY, { apiVersion, kind: "Gateway", spec: { gatewayClassName: "traefik", listeners } });
}

/** Gives Prometheus a Service. The API server's proxy reaches only pods, so an idle one lends it the node's address. */
async function createPrometheusService(send: Api["send"]): Promise<void> {
  const labels = { app: "prometheus" };
  const containers = [{ name: "idle", image: "busybox:1.36", command: ["sleep", "2147483647"] }];
  await until(() => send("GET", `${CORE}/serviceaccounts/default`), { what: "the namespace edge" });
  await applyAt(send, `${CORE}/pods/prometheus`, {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { labels },
    spec: { hostNetwork: true, containers },
  });
  await applyAt(send, `${CORE}/services/prometheus`, {
    apiVersion: "v1",
    kind: "Service",
    spec: { selector: labels, ports: [{ port: 9090 }] },
  });
}

/** Whether the Gateway is programmed, and Prometheus has just scraped it. */
async function isUp(send: Api["send"]): Promise<boolean> {
  const query = encodeURIComponent('up{job="traefik"} == 1');
  const { data } = await send("GET", `${CORE}/services/prometheus:9090/proxy/api/v1/query?query=${query}`);
  const { conditions } = (await send("GET", GATEWAY)).status;
  return data.result.length > 0 && conditions.some((it: Json) => it.type === "Programmed" && it.status === "True");
}

/** Starts whatever is not yet running in the cluster of that state folder. Several processes may call it at once. */
export async function startEdge(folder: string): Promise<void> {
  const cluster = clusterIn(folder);
  const { send } = connect(cluster.kubeconfig);
  if (await isUp(send).catch(() => false)) return;

  await applyAt(send, CORE, { apiVersion: "v1", kind: "Namespace" });
  await Promise.all([createGateway(send), createPrometheusService(send)]);
  // The file is renamed into place, because another caller's Prometheus may be reading it.
  const draft = configFile(join(folder, randomUUID()), prometheusConfig(join(folder, INNER_KUBECONFIG)));
  renameSync(draft, join(folder, "prometheus.json"));
  startOnce(cluster, "traefik", TRAEFIK_FLAGS);
  startOnce(cluster, "prometheus", [
    "--config.file=prometheus.json",
    "--storage.tsdb.path=metrics",
    "--storage.tsdb.retention.time=2h",
    "--log.level=warn",
  ]);
  await until(() => isUp(send), { what: `Traefik and Prometheus, whose logs are in ${folder}/logs` });
}
