import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { capture, onPath, show } from "./shell.ts";

export const DEFAULT_KUBERNETES = "1.34.3";

/** Debian packages, each with a program that shows it, or a build from elsewhere, to be there. */
const PROVIDERS = {
  containerd: "containerd",
  runc: "runc",
  iproute2: "ip",
  iptables: "iptables",
  conntrack: "conntrack",
  "docker-registry": "docker-registry",
  "apache2-utils": "htpasswd",
  ruby: "ruby",
};
/** What comes from conda-forge, beside Kubernetes itself. */
const PROGRAMS = ["etcd", "openssl", "kubernetes-helm=4", "kustomize", "go-sops", "age", "traefik", "prometheus"];
const EXACT_PACKAGES = ["busybox-static", "containernetworking-plugins", "ruby-activesupport"];

function toolsFolder(kubernetes: string): string {
  return join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "tiderun-rig", kubernetes);
}

/** PATH with kubectl, helm and the cluster's own programs in front. */
export function toolsPath(kubernetes: string): string {
  return [join(toolsFolder(kubernetes), "bin"), process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter);
}

export function canRunContainers(): boolean {
  return process.getuid?.() === 0 && existsSync("/etc/debian_version");
}

export async function installKubernetes(kubernetes: string): Promise<void> {
  const parts = ["server", "client", ...(process.platform === "linux" ? ["node"] : [])];
  const packages = [...parts.map((part) => `kubernetes-${part}=${kubernetes}`), ...PROGRAMS];
  const folder = toolsFolder(kubernetes);
  // Written last, so that an interrupted install is done again.
  const receipt = join(folder, "installed");
  if (existsSync(receipt) && readFileSync(receipt, "utf8") === packages.join(" ")) return;

  const installer = ["micromamba", "mamba", "conda"].find((name) => onPath(name));
  if (!installer) {
    throw new Error(
      "Kubernetes comes from conda-forge, and none of micromamba, mamba and conda is on PATH. " +
        "Install one, or set TIDERUN_TEST_CONTEXT to the context of a cluster that you already have.",
    );
  }
  process.stderr.write(`Installing Kubernetes ${kubernetes} into ${folder}\n`);
  rmSync(folder, { recursive: true, force: true });
  await show(installer, ["create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", ...packages]);
  writeFileSync(receipt, packages.join(" "));
}

export async function installDebianPackages(path: string): Promise<void> {
  const missing = Object.entries(PROVIDERS).flatMap(([name, program]) => (onPath(program, path) ? [] : [name]));
  for (const name of EXACT_PACKAGES) {
    const status = await capture("dpkg-query", ["-Wf", "${db:Status-Status}", name]).catch(() => "unknown");
    if (status !== "installed") missing.push(name);
  }
  if (missing.length === 0) return;

  process.stderr.write(`Installing ${missing.join(", ")}\n`);
  const env = { ...process.env, PATH: path, DEBIAN_FRONTEND: "noninteractive" };
  await show("apt-get", ["-qq", "update"], env);
  await show(
    "apt-get",
    ["-qq", "-o", "DPkg::Lock::Timeout=300", "install", "--no-install-recommends", ...missing],
    env,
  );
}
