// The parent of all of a cluster's programs. cluster.ts starts it in the state folder, and sends it one message.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { connect as dial, type Server, type Socket } from "node:net";
import { resolve } from "node:path";
import { pipeline } from "node:stream";
import { type Api, connect, type Json } from "./api.ts";
import { isolate, NODE_ADDRESS, SCRATCH, startKubelet, startRuntime } from "./container-node.ts";
import * as plane from "./control-plane.ts";
import { writeKubeconfig } from "./credentials.ts";
import { until } from "./shell.ts";
import { simulateNode } from "./simulated-node.ts";
import { provisionVolumes } from "./volumes.ts";

export type Orders = { containers: boolean; port: number; outliveParent: boolean };

const NODE = "rig";
const INNER_PORT = 6443;

/** The listener was opened on the host's network, and is the only way into the cluster's. */
function forward(listener: Server): void {
  listener.on("connection", (outer: Socket) => {
    const inner = dial({ host: "127.0.0.1", port: INNER_PORT, noDelay: true });
    pipeline(outer.setNoDelay(), inner, outer, () => inner.destroy());
  });
}

async function acceptsPods(api: Api): Promise<boolean> {
  await api.send("GET", "/api/v1/namespaces/default/serviceaccounts/default");
  const { spec, status } = await api.send("GET", `/api/v1/nodes/${NODE}`);
  return !spec.taints && status.conditions.some((each: Json) => each.type === "Ready" && each.status === "True");
}

function serveCommands(server: plane.ApiServer): void {
  const commands: Record<string, () => Promise<void>> = {
    "/stop-api-server": server.stop,
    "/start-api-server": server.start,
  };
  createServer((request, reply) => {
    void Promise.resolve(commands[request.url ?? ""]?.()).then(() => reply.end());
  }).listen("control.sock");
}

async function supervise({ containers, port }: Orders, listener: Server): Promise<void> {
  if (containers) {
    await isolate();
    forward(listener);
  }
  const securePort = containers ? INNER_PORT : port;
  const data = containers ? SCRATCH : resolve("data");
  writeKubeconfig(".", plane.INNER_KUBECONFIG, securePort);
  const api = connect(plane.INNER_KUBECONFIG);
  const server = plane.apiServer(api, {
    "etcd-servers": await plane.startEtcd(`${data}/etcd`),
    "secure-port": securePort,
    ...(containers ? { "advertise-address": NODE_ADDRESS } : plane.loopbackOnlyFlags()),
  });
  serveCommands(server);

  await Promise.all([server.start(), containers && startRuntime()]);
  plane.startControllers();
  if (containers) startKubelet(NODE);
  else await simulateNode(api, NODE);
  await provisionVolumes(api, `${data}/volumes`);
  await until(() => acceptsPods(api), { what: "the node" });
}

// However this process ends, it takes its process group, and so the whole cluster, with it.
process.on("exit", () => process.kill(0, "SIGKILL"));
process.on("uncaughtException", (error) => {
  console.error(error);
  process.exit(1);
});

let abandoned = true;
process.on("disconnect", () => {
  if (!abandoned) return;
  try {
    rmSync(process.cwd(), { recursive: true, force: true, maxRetries: 3 });
  } finally {
    process.exit(1);
  }
});

const [orders, listener] = (await once(process, "message")) as [Orders, Server];
await supervise(orders, listener);
abandoned = !orders.outliveParent;
process.send?.("ready");
