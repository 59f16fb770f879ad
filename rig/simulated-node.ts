import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { type Api, type Json, MERGE_PATCH, STRATEGIC_PATCH } from "./api.ts";
import { EGRESS_SOCKET } from "./control-plane.ts";

export const SIMULATED_LABEL = "rig.test/simulated";
/** A pod with this label is held back until it has an annotation of the same name, `open` or `fail`. */
export const GATE = "rig.test/gate";

const KUBELET = { address: "127.0.0.1", port: 10_250 };

/** The one tag that no registry has. Any other image with a valid name is taken to exist. */
export const MISSING_TAG = "no-such-tag";
const IMAGE_NAME = /^([\w.-]+(:\d+)?\/)?[a-z\d][a-z\d._/-]*(:\w[\w.-]*)?(@\w+:[a-f\d]+)?$/;

type Stage = "unstartable" | "held" | "ready" | "succeeded" | "failed";

/** Why a container cannot have its image, in the words of the kubelet and containerd. */
function imageTrouble({ image }: Json): object | undefined {
  if (!IMAGE_NAME.test(image)) {
    const message = `Failed to apply default image tag "${image}": couldn't parse image name "${image}"`;
    return { reason: "InvalidImageName", message };
  }
  if (!image.endsWith(`:${MISSING_TAG}`)) return undefined;
  const message = `rpc error: code = NotFound desc = failed to pull and unpack image "${image}": ${image}: not found`;
  return { reason: "ErrImagePull", message };
}

function stageOf({ metadata, spec, status }: Json): Stage {
  if (status.phase === "Pending" && spec.containers.some(imageTrouble)) return "unstartable";
  const gate = metadata.labels?.[GATE] ? metadata.annotations?.[GATE] : "open";
  if (spec.restartPolicy === "Always") return gate === "open" ? "ready" : "held";
  if (gate === "fail") return "failed";
  return gate === "open" ? "succeeded" : "held";
}

function currentStage({ status }: Json): Stage | undefined {
  if (status.phase === "Pending") return status.containerStatuses ? "unstartable" : undefined;
  return status.containerStatuses?.every(({ ready }: Json) => ready) ? "ready" : "held";
}

function statusAt(stage: Stage, pod: Json, podIP: string): object {
  const now = new Date().toISOString();
  const startedAt = pod.status.startTime ?? now;
  const running = { running: { startedAt } };
  const ended = (exitCode: number): object => ({
    terminated: { exitCode, reason: exitCode ? "Error" : "Completed", startedAt, finishedAt: now },
  });
  const describe = ({ name, image }: Json, state: object, ready: boolean): object => {
    return { name, image, imageID: image, state, ready, started: state === running, restartCount: 0 };
  };
  const condition = (type: string, holds: boolean): object => {
    return { type, status: holds ? "True" : "False", lastTransitionTime: now };
  };
  const ready = stage === "ready";
  const stateOf = (container: Json): object => {
    const waiting = stage === "unstartable" && imageTrouble(container);
    if (waiting) return { waiting };
    return stage === "succeeded" || stage === "failed" ? ended(stage === "failed" ? 1 : 0) : running;
  };
  return {
    phase: { unstartable: "Pending", held: "Running", ready: "Running", succeeded: "Succeeded", failed: "Failed" }[
      stage
    ],
    startTime: startedAt,
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: [condition("Initialized", true), condition("ContainersReady", ready), condition("Ready", ready)],
    containerStatuses: pod.spec.containers.map((container: Json) => describe(container, stateOf(container), ready)),
    initContainerStatuses:
      pod.status.initContainerStatuses ??
      pod.spec.initContainers?.map((init: Json) => describe(init, init.restartPolicy ? running : ended(0), true)),
  };
}

/** Every log is empty. An error would have clients retry for seconds. No other address can be reached. */
function serveLogs(): void {
  const identity = { cert: readFileSync("api-server.crt"), key: readFileSync("api-server.key") };
  const kubelet = https.createServer(identity, ({ url = "" }, reply) =>
    reply.writeHead(url.startsWith("/containerLogs/") ? 200 : 404).end(),
  );
  const egress = http.createServer().listen(EGRESS_SOCKET);
  egress.on("connect", ({ url }, socket) => {
    socket.on("error", () => {});
    if (url !== `${KUBELET.address}:${KUBELET.port}`) return void socket.destroy();
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    kubelet.emit("connection", socket);
  });
}

/**
 * Takes the kubelet's place. No container runs: a server is ready and a task done at once, unless a gate holds it or
 * its image cannot be had.
 */
export async function simulateNode(api: Api, name: string): Promise<void> {
  const capacity = { cpu: "1000", memory: "10Ti", pods: "50000" };
  const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", [SIMULATED_LABEL]: "true" };
  const status = (): object => ({
    capacity,
    allocatable: capacity,
    addresses: [{ type: "InternalIP", address: KUBELET.address }],
    daemonEndpoints: { kubeletEndpoint: { Port: KUBELET.port } },
    conditions: [{ type: "Ready", status: "True", lastHeartbeatTime: new Date().toISOString() }],
  });
  serveLogs();
  await api.send("POST", "/api/v1/nodes", { metadata: { name, labels }, status: status() });
  setInterval(() => {
    api.send("PATCH", `/api/v1/nodes/${name}/status`, { status: status() }, MERGE_PATCH).catch(console.error);
  }, 60_000);

  let addresses = 0;
  void api.follow("/api/v1/pods", async (pod) => {
    if (pod.spec.nodeName !== name) return;
    const { namespace, uid, resourceVersion, deletionTimestamp } = pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}`;
    if (!["Succeeded", "Failed"].includes(pod.status.phase)) {
      const stage = deletionTimestamp ? "failed" : stageOf(pod);
      if (stage === currentStage(pod)) return;
      const podIP = pod.status.podIP ?? `10.244.${1 + ((++addresses >> 8) % 254)}.${addresses & 255}`;
      const patch = { metadata: { resourceVersion }, status: statusAt(stage, pod, podIP) };
      await api.send("PATCH", `${path}/status`, patch, STRATEGIC_PATCH);
    } else if (deletionTimestamp) {
      await api.send("DELETE", path, { gracePeriodSeconds: 0, preconditions: { uid } });
    }
  });
}
