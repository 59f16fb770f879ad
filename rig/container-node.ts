import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { INNER_KUBECONFIG, SERVICE_RANGE } from "./control-plane.ts";
import { configFile, daemon } from "./daemon.ts";
import { pushImages, REGISTRY, SANDBOX_IMAGE } from "./images.ts";
import { capture } from "./shell.ts";

export const NODE_ADDRESS = "10.244.0.1";
/** In memory, and gone with the mount namespace. */
export const SCRATCH = "/run/rig";

const PRIVATE_FOLDERS = ["/run", "/var/lib/kubelet", "/var/lib/cni", "/var/log/pods", "/var/log/containers"];
/** The kubelet writes these at start-up, and they belong to the whole machine. */
const KERNEL_SETTINGS = [
  "kernel/keys/root_maxbytes",
  "kernel/keys/root_maxkeys",
  "kernel/panic",
  "kernel/panic_on_oops",
  "vm/overcommit_memory",
  "vm/panic_on_oom",
];

async function run(command: string): Promise<string> {
  const [program = "", ...args] = command.split(" ");
  return capture(program, args);
}

/** Furnishes the new network and mount namespaces, so that nothing in them reaches or changes the host. */
export async function isolate(): Promise<void> {
  // Throws before anything is changed if this is not the first few processes of a new namespace.
  if (process.ppid !== 1) throw new Error("A node with real containers must run in its own namespaces.");

  await run("ip link set lo up");
  // A bridge with no address of its own takes one from its pods, and changes it as they come and go.
  await run("ip link add pods address 02:00:0a:f4:00:01 up type bridge");
  await run(`ip address add ${NODE_ADDRESS}/16 dev pods`);
  await run(`ip route add ${SERVICE_RANGE} dev pods`);

  if (existsSync("/etc/resolv.conf")) await run("mount --bind /dev/null /etc/resolv.conf");
  for (const folder of PRIVATE_FOLDERS) {
    mkdirSync(folder, { recursive: true });
    await run(`mount -t tmpfs rig ${folder}`);
  }
  mkdirSync(SCRATCH);
  for (const setting of KERNEL_SETTINGS) {
    const decoy = `${SCRATCH}/${basename(setting)}`;
    writeFileSync(decoy, readFileSync(`/proc/sys/${setting}`));
    await run(`mount --bind ${decoy} /proc/sys/${setting}`);
  }
  for (const cgroup of (await run("findmnt --raw --noheadings -o TARGET -t cgroup,cgroup2")).trim().split("\n")) {
    await run(`mount -o remount,bind,ro ${cgroup}`);
  }
  await run("mount --make-rshared /");
}

/** Starts containerd, with a registry that stands in for Docker Hub. */
export async function startRuntime(): Promise<void> {
  const registry = {
    version: "0.1",
    log: { level: "warn" },
    storage: { filesystem: { rootdirectory: `${SCRATCH}/registry` } },
    http: { addr: REGISTRY },
  };
  daemon("docker-registry", {}, "serve", configFile("registry.json", registry));
  mkdirSync("hosts/docker.io", { recursive: true });
  writeFileSync("hosts/docker.io/hosts.toml", `server = "http://${REGISTRY}"\n[host."http://${REGISTRY}"]\n`);

  mkdirSync("cni");
  const ipam = { type: "host-local", subnet: "10.244.0.0/16", routes: [{ dst: "0.0.0.0/0" }] };
  const bridge = { type: "bridge", bridge: "pods", isGateway: true, hairpinMode: true, ipam };
  configFile("cni/pods.conflist", { cniVersion: "0.4.0", name: "pods", plugins: [bridge] });

  // In rootless mode runc carries on when it cannot make a cgroup, and here they are read-only.
  writeFileSync(`${SCRATCH}/runc`, '#!/bin/sh\nexec runc --rootless true "$@"\n', { mode: 0o755 });
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  writeFileSync(
    "containerd.toml",
    `version = 2
    root = "${SCRATCH}/containerd"
    disabled_plugins = ["io.containerd.internal.v1.opt"]
    [${cri}]
    sandbox_image = "${SANDBOX_IMAGE}"
    disable_apparmor = true
    disable_cgroup = true
    restrict_oom_score_adj = true
    [${cri}.cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "${resolve("cni")}"
    [${cri}.registry]
    config_path = "${resolve("hosts")}"
    [${cri}.containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    options = { BinaryName = "${SCRATCH}/runc" }
    `,
  );
  daemon("containerd", { config: "containerd.toml", "log-level": "warn" });
  await pushImages(SCRATCH);
}

export function startKubelet(name: string): void {
  const common = { kubeconfig: INNER_KUBECONFIG, "hostname-override": name };
  const config = configFile("kubelet.json", {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: { x509: { clientCAFile: resolve("ca.crt") } },
    containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
    volumePluginDir: `${SCRATCH}/volume-plugins`,
    clusterDNS: ["10.96.0.10"],
    resolvConf: "",

    // The host's cgroups, swap and disks are not this node's to manage.
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    evictionHard: { "imagefs.available": "0%", "nodefs.available": "0%" },
    failSwapOn: false,
    imageGCHighThresholdPercent: 100,
    localStorageCapacityIsolation: false,
    oomScoreAdj: 0,

    // Parallel tests start pods in bursts, which the default limits would queue, or whose events they would drop.
    maxPods: 500,
    kubeAPIQPS: 500,
    kubeAPIBurst: 1000,
    eventRecordQPS: 500,
    eventBurst: 1000,
    registryPullQPS: 0,
    serializeImagePulls: false,
  });
  daemon("kubelet", { ...common, config, "node-ip": NODE_ADDRESS });
  daemon("kube-proxy", {
    ...common,
    "conntrack-max-per-core": 0,
    "iptables-min-sync-period": "0s",
    "kube-api-qps": 100,
    "oom-score-adj": 0,
  });
}
