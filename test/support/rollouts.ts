// What the tests of the workload commands share.
import type { Json } from "../../rig/api.ts";
import { daemonSet, deployment, statefulSet, type WorkloadOptions } from "./manifests.ts";
import type { Sandbox } from "./sandbox.ts";

export type Kind = { kind: string; build: (options?: WorkloadOptions) => Json };

/** Each is named `app`, as its container is. */
export const KINDS: Kind[] = [
  { kind: "Deployment", build: (options) => deployment({ name: "app", ...options }) },
  { kind: "StatefulSet", build: (options) => statefulSet({ name: "app", ...options }) },
  { kind: "DaemonSet", build: (options) => daemonSet({ name: "app", ...options }) },
];

export type Handle = {
  target: string;
  create: (manifest: Json) => Promise<void>;
  /** Runs a command with `-o json`. In its line, `@` is the workload. */
  run: (line: string) => Promise<{ code: number | null; result: Json; stderr: string }>;
  /** The same, but it rejects unless the command exits 0. */
  ok: (line: string) => Promise<Json>;
  live: () => Promise<Json>;
  image: () => Promise<string>;
  /** Those that are not terminating. */
  pods: () => Promise<Json[]>;
  podUids: () => Promise<string[]>;
};

export function handleFor(sandbox: Sandbox, kind: string): Handle {
  const target = `${kind.toLowerCase()}/app`;
  const live = (): Promise<Json> => sandbox.get(`${kind}/app`);
  const pods = async (): Promise<Json[]> =>
    (await sandbox.list("Pod", "app=app")).filter(({ metadata }) => !metadata.deletionTimestamp);
  const run: Handle["run"] = async (line) => {
    const { code, stdout, stderr } = await sandbox.tiderun([...line.replace("@", target).split(" "), "-o", "json"]);
    return { code, stderr, result: JSON.parse(stdout) };
  };
  return {
    target,
    live,
    pods,
    run,
    async create(manifest) {
      await sandbox.kubectl("apply", "-f", sandbox.file("app.yaml", manifest));
    },
    async ok(line) {
      const { code, result, stderr } = await run(line);
      if (code !== 0) throw new Error(`${line} exited ${code}:\n${stderr}`);
      return result;
    },
    image: async () => (await live()).spec.template.spec.containers[0].image,
    podUids: async () => (await pods()).map(({ metadata }) => metadata.uid),
  };
}
