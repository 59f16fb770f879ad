// A project whose tiderun.yaml has environments, each in a sandbox of its own.
import { readFileSync } from "node:fs";
import { inject } from "vitest";
import type { Target } from "../../rig/target.ts";
import { containerOf, deployment, type Json, openSandbox, type Sandbox } from "./index.ts";
import type { Finished, RunOptions, Running } from "./process.ts";

/** An environment's keys in the file, and its cluster. */
type Place = { target?: Target; after?: string[]; [key: string]: unknown };

export type Project<Name extends string> = {
  in: Record<Name, Sandbox>;
  kubeconfig: string;
  /** Writes tiderun.yaml again, with these keys over the environments' own and the common ones. */
  configure: (own?: Partial<Record<Name, object>>, common?: object) => void;
  /** Points an environment's context at the cluster and the user of another kubeconfig. */
  connect: (name: Name, kubeconfig: string) => void;
  start: (args: string[], options?: RunOptions) => Running;
  run: (...args: string[]) => Promise<Finished>;
  /** Runs a command with `-o json`. `states` has each environment's. */
  json: (...args: string[]) => Promise<Finished & { result: Json; states: Json }>;
  /** The `VERSION` of each environment's workloads, or `-` where there is none. */
  versions: () => Promise<string[]>;
};

export function statesOf({ environments = [] }: Json): Json {
  return Object.fromEntries(environments.map(({ environment, state }: Json) => [environment, state]));
}

/** The manifests are those in `k8s/`. The kubeconfig has a context for each environment, and no current one. */
export async function openProject<Name extends string>(
  home: Sandbox,
  places: Record<Name, Place>,
): Promise<Project<Name>> {
  const entries = Object.entries<Place>(places);
  const boxes = await Promise.all(entries.map(([, { target = inject("target") }]) => openSandbox(target)));
  for (const box of boxes) home.later(box.close);
  const sources = new Map(entries.map(([name], index) => [name, boxes[index]!.options.kubeconfig]));

  function writeKubeconfig(): string {
    const each = [...sources].map(([name, path]) => ({ name, own: JSON.parse(readFileSync(path, "utf8")) }));
    return home.file(".kube/all", {
      clusters: each.map(({ name, own }) => ({ ...own.clusters[0], name })),
      users: each.map(({ name, own }) => ({ ...own.users[0], name })),
      contexts: each.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
    });
  }
  const kubeconfig = writeKubeconfig();

  const configure: Project<Name>["configure"] = (own = {}, common = {}) => {
    const environments = entries.map(([name, { target: _target, ...keys }], index) => [
      name,
      { context: name, namespace: boxes[index]!.namespace, ...keys, ...own[name as Name] },
    ]);
    home.file("tiderun.yaml", {
      release: "shop",
      sources: [{ files: ["k8s"] }],
      ...common,
      environments: Object.fromEntries(environments),
    });
  };
  configure();
  home.file("k8s/web.yaml", deployment());

  const start: Project<Name>["start"] = (args, options) =>
    home.start([...args, ...(args[0] === "render" ? [] : ["--kubeconfig", kubeconfig])], { ...options, bare: true });
  const versionsIn = async ({ list }: Sandbox): Promise<string> =>
    (await list("Deployment"))
      .map((one) => String(containerOf(one).env[0].value))
      .toSorted()
      .join("+") || "-";
  return {
    in: Object.fromEntries(entries.map(([name], index) => [name, boxes[index]])) as Record<Name, Sandbox>,
    kubeconfig,
    configure,
    connect(name, path) {
      sources.set(name, path);
      writeKubeconfig();
    },
    start,
    run: (...args) => start(args).exited,
    async json(...args) {
      const finished = await start([...args, "-o", "json"]).exited;
      const result = JSON.parse(finished.stdout);
      return { ...finished, result, states: statesOf(result) };
    },
    versions: () => Promise.all(boxes.map(versionsIn)),
  };
}
