// Charts and encrypted files for tests, with the real helm and sops.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../../rig/api.ts";
import { succeeds } from "./process.ts";
import type { CliOptions, Manifests, Sandbox } from "./sandbox.ts";

/** Keeps Helm's settings and caches in the sandbox, and has it and sops use the sandbox's key. */
export function toolsEnv({ folder }: Sandbox) {
  const home = join(folder, ".tools");
  const helmHomes = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  return { ...helmHomes, KUBECACHEDIR: home, SOPS_AGE_KEY_FILE: join(folder, "age.key") };
}

export function helm(sandbox: Sandbox, ...args: string[]) {
  const { context, namespace } = sandbox.options;
  const env = { ...toolsEnv(sandbox), HELM_KUBECONTEXT: context, HELM_NAMESPACE: namespace };
  return succeeds(sandbox.spawn("helm", args, { env }));
}

/** Writes the chart `shop`, by default into a folder of that name. */
export function writeChart(
  { file }: Sandbox,
  templates: Record<string, Manifests>,
  version = "1.0.0",
  folder = "shop",
) {
  file(`${folder}/Chart.yaml`, { apiVersion: "v2", name: "shop", version });
  for (const [name, content] of Object.entries(templates)) file(`${folder}/templates/${name}.yaml`, content);
}

/** A Secret whose password is made at random, and kept by `lookup`. */
export const KEPT_PASSWORD = `
{{- $live := lookup "v1" "Secret" .Release.Namespace "admin" }}
apiVersion: v1
kind: Secret
metadata: {name: admin}
data:
  password: {{ if $live }}{{ $live.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
`;

/** Makes the sandbox's age key, and gives a function that writes a file encrypted with it. */
export async function encrypter(sandbox: Sandbox) {
  await succeeds(sandbox.spawn("age-keygen", ["-o", "age.key"]));
  const recipient = /age1\w+/.exec(readFileSync(join(sandbox.folder, "age.key"), "utf8"))![0];
  return async (name: string, content: Manifests, ...flags: string[]) => {
    const path = sandbox.file(name, content);
    await succeeds(sandbox.spawn("sops", ["--encrypt", "--age", recipient, "--in-place", ...flags, path]));
    return path;
  };
}

/** Runs a command with `-o json`. `all` is everything that it printed. */
export async function runJson(sandbox: Sandbox, args: string[], options: CliOptions = {}) {
  const env = { ...toolsEnv(sandbox), ...options.env };
  const finished = await sandbox.tiderun([...args, "-o", "json"], { ...options, env });
  const all = finished.stdout + finished.stderr;
  return { ...finished, all, result: (finished.stdout ? JSON.parse(finished.stdout) : all) as Json };
}

/** What a result did to each object that it did not leave unchanged, in order of name. */
export function actionsOf({ resources }: Json): string[] {
  const changed = resources.filter(({ action }: Json) => action !== "unchanged");
  return changed.map(({ action, kind, name }: Json) => `${action} ${kind}/${name}`).toSorted();
}
