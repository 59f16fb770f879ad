// Finds, parses and merges kubeconfig files. No message here quotes a value, since any of them may be a credential.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { CORE_SCHEMA, loadAll, Type, YAMLException } from "js-yaml";
import * as v from "valibot";
import { Refusal } from "../model/problem.ts";
import { numberAt, textAt } from "../util/data.ts";

// YAML's merge key, which kubectl accepts. The rest is the core schema, so a name that looks like a date stays text.
const MERGE = new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (data) => data === "<<" });
const SCHEMA = CORE_SCHEMA.extend({ implicit: [MERGE] });

const text = v.nullish(v.string(), "");
const flag = v.nullish(v.boolean(), false);
const texts = v.nullish(v.array(v.string()), []);

const ClusterEntry = v.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  "disable-compression": flag,
  extensions: v.nullish(v.array(v.object({ name: text, extension: v.optional(v.unknown()) })), []),
});

const ExecEntry = v.object({
  apiVersion: text,
  command: text,
  args: texts,
  env: v.nullish(v.array(v.object({ name: v.string(), value: text })), []),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: flag,
});

const UserEntry = v.object({
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": v.nullish(v.record(v.string(), texts), {}),
  "auth-provider": v.nullish(v.object({ name: text, config: v.nullish(v.object({ "id-token": text }), {}) })),
  exec: v.nullish(ExecEntry),
});

const ContextEntry = v.object({ cluster: text, user: text, namespace: text });

const ConfigFile = v.object({
  "current-context": text,
  clusters: v.nullish(v.array(v.object({ name: text, cluster: v.nullish(ClusterEntry, {}) })), []),
  users: v.nullish(v.array(v.object({ name: text, user: v.nullish(UserEntry, {}) })), []),
  contexts: v.nullish(v.array(v.object({ name: text, context: v.nullish(ContextEntry, {}) })), []),
});

export type ClusterEntry = v.InferOutput<typeof ClusterEntry>;
export type UserEntry = v.InferOutput<typeof UserEntry>;
export type ExecEntry = v.InferOutput<typeof ExecEntry>;
export type ContextEntry = v.InferOutput<typeof ContextEntry>;
type ConfigFile = v.InferOutput<typeof ConfigFile>;

/** The merged files, with every path in them made absolute. `searched` also has the files that do not exist. */
export type Kubeconfig = {
  searched: readonly string[];
  currentContext: string;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, ContextEntry>;
};

export const EMPTY_CLUSTER: ClusterEntry = v.parse(ClusterEntry, {});
export const EMPTY_USER: UserEntry = v.parse(UserEntry, {});

export function badKubeconfig(message: string, hint?: string, source?: string): Refusal {
  return new Refusal({ code: "kubeconfig", ...(source ? { source } : {}), message, ...(hint ? { hint } : {}) });
}

export async function readKubeconfig(explicit: string | undefined, env: NodeJS.ProcessEnv): Promise<Kubeconfig> {
  const listed = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(env.HOME || homedir(), ".kube", "config")];
  const searched = explicit ? [explicit] : [...new Set(listed.filter(Boolean))];
  const merged: Kubeconfig = {
    searched,
    currentContext: "",
    clusters: new Map(),
    users: new Map(),
    contexts: new Map(),
  };
  for (const path of searched) {
    const file = parseFile(await readText(path, Boolean(explicit)), path);
    const folder = dirname(path);
    // The first file to give a name, or a current context, wins.
    merged.currentContext ||= file["current-context"];
    for (const { name, cluster } of file.clusters) {
      if (!merged.clusters.has(name))
        merged.clusters.set(name, withAbsolutePaths(cluster, folder, ["certificate-authority"]));
    }
    for (const { name, user } of file.users) {
      if (!merged.users.has(name)) merged.users.set(name, userWithAbsolutePaths(user, folder));
    }
    for (const { name, context } of file.contexts) if (!merged.contexts.has(name)) merged.contexts.set(name, context);
  }
  return merged;
}

async function readText(path: string, required: boolean): Promise<string> {
  try {
    const bytes = await readFile(path);
    return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch (error) {
    const code = textAt(error, "code");
    if (code === "ENOENT" && !required) return "";
    // Such a path is not quoted. A variable that should name the file is often given its contents, credentials and all.
    if (/[\n{]/.test(path) || path.length > 1000) {
      throw badKubeconfig("the kubeconfig's path looks like a file's contents", "Save them to a file, and name that.");
    }
    const cause = error instanceof TypeError ? "it is not UTF-8 or UTF-16 text" : code;
    throw badKubeconfig(`the kubeconfig cannot be read (${cause})`, "Check --kubeconfig and KUBECONFIG.", path);
  }
}

function parseFile(contents: string, path: string): ConfigFile {
  const parsed = v.safeParse(ConfigFile, parseYaml(contents, path) ?? {}, { abortEarly: true });
  if (!parsed.success) {
    const [issue] = parsed.issues;
    const field = v.getDotPath(issue) ?? "the whole file";
    const expected = issue.type === "object" ? "a mapping" : `of type ${issue.type}`;
    throw badKubeconfig(`this is not a valid kubeconfig: ${field} must be ${expected}`, undefined, path);
  }
  for (const list of ["clusters", "users", "contexts"] as const) {
    const names = parsed.output[list].map(({ name }) => name);
    const repeated = names.find((name, index) => names.indexOf(name) !== index);
    if (repeated !== undefined) throw badKubeconfig(`two ${list} are named "${repeated}"`, "Remove one.", path);
  }
  return parsed.output;
}

function parseYaml(contents: string, path: string): unknown {
  try {
    return loadAll(contents, undefined, { schema: SCHEMA, json: true })[0];
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = (numberAt(error, "mark", "line") ?? 0) + 1;
    throw badKubeconfig("the kubeconfig is not valid YAML", "Check the indentation and quotes.", `${path}:${line}`);
  }
}

function withAbsolutePaths<K extends string, T extends Record<K, string>>(
  entry: T,
  folder: string,
  keys: readonly K[],
): T {
  const paths = keys.filter((key) => entry[key]).map((key) => [key, resolve(folder, entry[key])]);
  return { ...entry, ...Object.fromEntries(paths) };
}

function userWithAbsolutePaths(user: UserEntry, folder: string): UserEntry {
  const { exec } = user;
  // Only a command with a path is resolved against the file. A bare one is looked up on PATH.
  const isPath = exec && basename(exec.command) !== exec.command;
  return {
    ...withAbsolutePaths(user, folder, ["client-certificate", "client-key", "tokenFile"]),
    exec: isPath ? withAbsolutePaths(exec, folder, ["command"]) : exec,
  };
}
