import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import type { Api } from "./api.ts";
import { configFile, daemon, type Flags, listen } from "./daemon.ts";
import { until } from "./shell.ts";

export const SERVICE_RANGE = "10.96.0.0/16";
/** The kubeconfig of the cluster's own programs, which may be on another network than its users. */
export const INNER_KUBECONFIG = "inner-kubeconfig";

/** With a simulated node, the API server dials everything in the cluster through this socket. */
export const EGRESS_SOCKET = "egress.sock";

export type ApiServer = { start: () => Promise<void>; stop: () => Promise<void> };

/** Starts etcd, and returns its address. */
export async function startEtcd(dataFolder: string): Promise<string> {
  const [client, peer] = await Promise.all([listen(0), listen(0)]);
  await Promise.all([client, peer].map(({ server }) => once(server.close(), "close")));
  const url = `http://127.0.0.1:${client.port}`;
  daemon("etcd", {
    "data-dir": dataFolder,
    "listen-client-urls": url,
    "advertise-client-urls": url,
    "listen-peer-urls": `http://127.0.0.1:${peer.port}`,
    "unsafe-no-fsync": true,
  });
  return url;
}

/** With a simulated node, pod and Service addresses would be dialled on the host's network. This keeps them off it. */
export function loopbackOnlyFlags(): Flags {
  const connection = { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: resolve(EGRESS_SOCKET) } } };
  return {
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "egress-selector-config-file": configFile("egress.json", {
      apiVersion: "apiserver.k8s.io/v1beta1",
      kind: "EgressSelectorConfiguration",
      egressSelections: [{ name: "cluster", connection }],
    }),
  };
}

export function apiServer(api: Api, flags: Flags): ApiServer {
  let running: ChildProcess | undefined;
  return {
    async start() {
      running ??= daemon("kube-apiserver", {
        "allow-privileged": true,
        "authorization-mode": "RBAC",
        "client-ca-file": "ca.crt",
        "kubelet-client-certificate": "admin.crt",
        "kubelet-client-key": "admin.key",
        "kubelet-preferred-address-types": "InternalIP",
        "proxy-client-cert-file": "aggregator.crt",
        "proxy-client-key-file": "aggregator.key",
        "requestheader-client-ca-file": "aggregator-ca.crt",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-username-headers": "X-Remote-User",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": "tokens.key",
        "service-account-signing-key-file": "tokens.key",
        "service-cluster-ip-range": SERVICE_RANGE,
        "tls-cert-file": "api-server.crt",
        "tls-private-key-file": "api-server.key",
        ...flags,
      });
      await until(() => api.send("GET", "/readyz"), { what: "the API server" });
    },

    async stop() {
      const child = running;
      running = undefined;
      if (child?.kill("SIGKILL")) await once(child, "exit");
    },
  };
}

export function startControllers(): void {
  const common = {
    kubeconfig: INNER_KUBECONFIG,
    "leader-elect": false,
    "secure-port": 0,
    "kube-api-qps": 1000,
    "kube-api-burst": 2000,
  };
  daemon("kube-scheduler", common);
  daemon("kube-controller-manager", {
    ...common,
    "root-ca-file": "ca.crt",
    "service-account-private-key-file": "tokens.key",
    "flex-volume-plugin-dir": "volume-plugins",
    // A starved machine misses heartbeats, and that must not make every pod unready.
    "node-monitor-grace-period": "1h",
    "pvclaimbinder-sync-period": "2s",
  });
}
