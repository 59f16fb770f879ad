import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { dump } from "js-yaml";
import { inject } from "vitest";
import { type Api, connect, type Json, tolerate } from "../../rig/api.ts";
import { until } from "../../rig/shell.ts";
import type { Target } from "../../rig/target.ts";
import { launchPooled } from "./cli-pool.ts";
import { type Gate, gateFor } from "./gate.ts";
import { type Objects, objectsIn } from "./objects.ts";
import { checkOutput } from "./output-schema.ts";
import { type Finished, launch, type RunOptions, type Running, succeeds } from "./process.ts";
import { type Traffic, trafficFor } from "./traffic.ts";

/**
 * `bare` leaves out the `--context` and `-n` that are otherwise added, and `defaultSettle` the `--settle 0s`. With
 * `env`, a command gets a new process.
 */
export type CliOptions = RunOptions & { bare?: boolean; defaultSettle?: boolean };
/** Objects, or manifests that are already text. */
export type Manifests = object | object[] | string;
/** The rules of a Role, or a ClusterRole's name, in the test's namespace; and the same for the whole cluster. */
export type Grant = { rules?: object[]; clusterRole?: string; clusterRules?: object[] };

/** One namespace, and all that a test does in it. */
export type Sandbox = Objects & {
  namespace: string;
  /** Its cluster. `openSandbox(target)` gives a second namespace there. */
  target: Target;
  /** For the library's functions. */
  options: { kubeconfig: string; context: string; namespace: string };
  /** A temporary folder, which is also the working directory of the commands below. */
  folder: string;
  api: Api["send"];
  gate: Gate;
  traffic: Traffic;
  start: (args: string[], options?: CliOptions) => Running;
  tiderun: (args: string[], options?: CliOptions) => Promise<Finished>;
  /** Deploys the release `app` from stdin, with `-o json`. */
  deploy: (manifests: Manifests, ...flags: string[]) => Promise<Finished & { result: Json }>;
  /** The same with `-o ndjson`, left running. */
  startDeploy: (manifests: Manifests, ...flags: string[]) => Running;
  /** Resolves to stdout, and rejects if kubectl fails. */
  kubectl: (...args: string[]) => Promise<string>;
  /** Starts any program. It is killed when the test ends. */
  spawn: (program: string, args: string[], options?: RunOptions) => Running;
  /** Writes a file in `folder`, and returns its full path. */
  file: (name: string, content: Manifests | Buffer) => string;
  /** The path of a kubeconfig for a new ServiceAccount. Its context has the same name as the admin's. */
  kubeconfigFor: (grant: Grant) => Promise<string>;
  /** Deletes an object outside the namespace, such as a CRD, when the test ends. */
  removeLater: (reference: string) => void;
  /** Calls this when the test ends. */
  later: (cleanUp: () => unknown) => void;
  close: () => Promise<void>;
};

const RBAC = "rbac.authorization.k8s.io";

/** The collections whose objects keep a real node busy. */
const COSTLY = {
  "/apis/apps/v1": ["deployments", "statefulsets", "daemonsets", "replicasets"],
  "/apis/batch/v1": ["cronjobs", "jobs"],
  "/api/v1": ["replicationcontrollers", "pods", "services"],
};

/**
 * Stops what a test has left running. Deleting a namespace costs the API server about a hundred requests, more than
 * most tests make, so it is left in a cluster that is about to go.
 */
async function vacate({ send }: Api, { throwaway, containers }: Target, namespace: string): Promise<void> {
  if (!throwaway) return send("DELETE", `/api/v1/namespaces/${namespace}`).catch(tolerate(404));
  if (!containers) return;
  for (const [base, plurals] of Object.entries(COSTLY)) {
    for (const plural of plurals) await send("DELETE", `${base}/namespaces/${namespace}/${plural}`);
  }
}

const TAKES_SETTLE =
  /^(deploy|rollback|promote|abort|controller|rolling-update|new|addons sync|set image|rollout (restart|resume|retry|status|undo)|krane (deploy|global-deploy|restart|run)) /;

/** Adds `--settle 0s` unless the test gives its own. The default would add five seconds to every rollout. */
function withoutSettling(args: string[]): string[] {
  if (!TAKES_SETTLE.test(`${args.join(" ")} `) || args.some((arg) => arg.startsWith("--settle"))) return args;
  return args.toSpliced(args.includes("--") ? args.indexOf("--") : args.length, 0, "--settle", "0s");
}

export function toYaml(manifests: Manifests): string {
  if (typeof manifests === "string") return manifests;
  const documents: object[] = JSON.parse(JSON.stringify([manifests].flat()));
  return documents.map((document) => dump(document, { lineWidth: -1 })).join("---\n");
}

async function createAccount(box: Sandbox, { rules, clusterRole, clusterRules }: Grant): Promise<string> {
  const { namespace } = box;
  const name = `${namespace}-${randomBytes(2).toString("hex")}`;
  const rbac = (kind: string, rest: object): object => ({
    apiVersion: `${RBAC}/v1`,
    kind,
    metadata: { name },
    ...rest,
  });
  const subjects = [{ kind: "ServiceAccount", name, namespace }];
  const bind = (binding: string, kind: string, role: string, suffix = ""): object =>
    rbac(binding, { metadata: { name: name + suffix }, subjects, roleRef: { apiGroup: RBAC, kind, name: role } });

  await box.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });
  if (rules) await box.apply([rbac("Role", { rules }), bind("RoleBinding", "Role", name)]);
  if (clusterRole) await box.apply(bind("RoleBinding", "ClusterRole", clusterRole, "-cluster-role"));
  if (clusterRules) {
    for (const kind of ["ClusterRole", "ClusterRoleBinding"]) box.removeLater(`${kind}/${name}`);
    await box.apply([rbac("ClusterRole", { rules: clusterRules }), bind("ClusterRoleBinding", "ClusterRole", name)]);
  }

  // The authorizer learns of roles through a watch, so ask it about one rule of each until it agrees.
  const granted = clusterRole && (await box.get(`ClusterRole/${clusterRole}`)).rules;
  for (const rule of [rules?.[0], granted?.[0], clusterRules?.[0]].filter((each) => each?.resources)) {
    const [resource, subresource] = rule.resources[0].split("/");
    const target = { group: rule.apiGroups[0], resource, subresource, name: rule.resourceNames?.[0] };
    const spec = {
      user: `system:serviceaccount:${namespace}:${name}`,
      resourceAttributes: { ...target, namespace, verb: rule.verbs[0] },
    };
    const review = (): Promise<Json> => box.api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
    await until(async () => (await review()).status.allowed, { what: `the rights of ${name}` });
  }

  const { status } = await box.api("POST", `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, {
    spec: {},
  });
  const config = JSON.parse(readFileSync(box.options.kubeconfig, "utf8"));
  config.users[0].user = { token: status.token };
  return box.file(`.kube/${name}`, JSON.stringify(config));
}

/**
 * The `test` fixture opens one for each test. Open one yourself to share a set-up, or for a second namespace.
 * With `newProcesses`, no command runs in a process that another has used.
 */
export async function openSandbox(
  target: Target = inject("target"),
  { newProcesses = process.env.TIDERUN_TEST_PROCESSES === "new" } = {},
): Promise<Sandbox> {
  const { kubeconfig, context } = target;
  const namespace = `tiderun-test-${randomBytes(4).toString("hex")}`;
  const folder = mkdtempSync(join(tmpdir(), `${namespace}-`));
  const api = connect(kubeconfig);
  const objects = objectsIn(api, namespace);
  const scope = ["--context", context, "-n", namespace];
  const closing = new AbortController();
  const children: Running[] = [];
  const leftovers: string[] = [];
  const cleanUps: (() => unknown)[] = [];

  const tracked =
    (launcher: typeof launch): Sandbox["spawn"] =>
    (program, args, options) => {
      closing.signal.throwIfAborted();
      const env = { KUBECONFIG: kubeconfig, ...options?.env };
      const child = launcher(program, args, { cwd: folder, ...options, env });
      children.push(child);
      return child;
    };
  const spawn = tracked(launch);
  const start: Sandbox["start"] = (given, options) => {
    const args = options?.defaultSettle ? given : withoutSettling(given);
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    const own = args.slice(0, end).some((arg) => arg === "-n" || arg.startsWith("--namespace"));
    const scoped = options?.bare ? args : args.toSpliced(end, 0, ...scope.slice(0, own ? 2 : 4));
    const running =
      newProcesses || options?.env
        ? spawn(process.execPath, [inject("cli"), ...scoped], options)
        : tracked(launchPooled)(inject("cli"), scoped, options);
    const exited = running.exited.then((finished) => {
      // A killed process may have been cut short in the middle of a line.
      if (finished.code !== null) checkOutput(args, finished.stdout);
      return finished;
    });
    // A test need not wait for the end.
    exited.catch(() => {});
    return { ...running, exited };
  };
  const deployAs = (format: string, manifests: Manifests, flags: string[]): Running =>
    start(["deploy", "app", "-f", "-", "-o", format, ...flags], { input: toYaml(manifests) });
  const kubectl = (args: string[]): Running => spawn("kubectl", [...scope, ...args]);

  const box: Sandbox = {
    ...objects,
    namespace,
    target,
    folder,
    options: { kubeconfig, context, namespace },
    api: api.send,
    gate: gateFor(objects, closing.signal),
    traffic: trafficFor(objects, kubectl),
    spawn,
    start,
    tiderun: (args, options) => start(args, options).exited,
    async deploy(manifests, ...flags) {
      const finished = await deployAs("json", manifests, flags).exited;
      if (!finished.stdout)
        throw new Error(`deploy printed no result, and exited ${finished.code}:\n${finished.stderr}`);
      return { ...finished, result: JSON.parse(finished.stdout) };
    },
    startDeploy: (manifests, ...flags) => deployAs("ndjson", manifests, flags),
    kubectl: (...args) => succeeds(kubectl(args)),
    file(name, content) {
      const path = join(folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, Buffer.isBuffer(content) ? content : toYaml(content));
      return path;
    },
    kubeconfigFor: (grant) => createAccount(box, grant),
    removeLater: (reference) => void leftovers.unshift(reference),
    later: (cleanUp) => void cleanUps.unshift(cleanUp),
    async close() {
      closing.abort();
      for (const cleanUp of cleanUps) await cleanUp();
      for (const child of children) child.signal("SIGKILL");
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
      for (const reference of leftovers) await objects.remove(reference);
      await vacate(api, target, namespace);
    },
  };

  await api.send("POST", "/api/v1/namespaces", { metadata: { name: namespace } });
  // Pods need both, and a test that lists ConfigMaps should not see one arrive half way.
  await until(async () => (await box.get("ServiceAccount/default")) && box.get("ConfigMap/kube-root-ca.crt"));
  return box;
}
