// Picks one context from the kubeconfig, or the pod's own account, and checks it.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import { Refusal } from "../model/problem.ts";
import { textAt } from "../util/data.ts";
import {
  badKubeconfig,
  type ClusterEntry,
  EMPTY_CLUSTER,
  EMPTY_USER,
  type Kubeconfig,
  readKubeconfig,
  type UserEntry,
} from "./kubeconfig.ts";
import { proxyFor } from "./proxy.ts";
import type { ConnectionOptions } from "./types.ts";

/** The process's environment, and where a pod's service account is mounted. */
export type ProcessEnvironment = { env: NodeJS.ProcessEnv; serviceAccountFolder: string };

type Selection = { context: string; namespace: string; userName: string; cluster: ClusterEntry; user: UserEntry };

export type ClientCertificate = { cert: string; key: string };

/** All that is needed to reach one server as one user. */
export type ResolvedContext = Selection & {
  server: URL;
  proxy?: URL;
  ca?: string;
  certificate?: ClientCertificate;
  impersonation: Record<string, string[]>;
};

export async function resolveContext(
  options: ConnectionOptions,
  environment: ProcessEnvironment,
): Promise<ResolvedContext> {
  const config = await readKubeconfig(options.kubeconfig, environment.env);
  const context = options.context || config.currentContext;
  const selection = context ? select(config, context) : await withoutContext(config, options, environment);
  const { cluster } = selection;
  const server = serverOf(selection);
  const user = {
    // As with kubectl, credentials never travel in the clear.
    ...(server.protocol === "https:" ? selection.user : EMPTY_USER),
    as: options.as || selection.user.as,
    "as-groups": options.asGroups?.length ? [...options.asGroups] : selection.user["as-groups"],
    "as-uid": selection.user["as-uid"],
    "as-user-extra": selection.user["as-user-extra"],
  };
  const ca = await readPem(cluster, "certificate-authority");
  if (ca && cluster["insecure-skip-tls-verify"]) {
    throw badKubeconfig("the cluster has both a certificate authority and insecure-skip-tls-verify", "Remove one.");
  }
  return {
    ...selection,
    user,
    userName: user.as || selection.userName,
    server,
    proxy: proxyFor(server, cluster["proxy-url"], environment.env),
    ca,
    certificate: await certificateOf(user),
    impersonation: impersonationHeaders(user),
  };
}

function select(config: Kubeconfig, name: string): Selection {
  const context = config.contexts.get(name);
  if (!context) throw badKubeconfig(`the kubeconfig has no context "${name}"`, contextsHint(config));
  const cluster = config.clusters.get(context.cluster);
  if (!cluster) throw badKubeconfig(`context "${name}" names the cluster "${context.cluster}", which is not defined`);
  const user = config.users.get(context.user);
  if (!user && context.user && !cluster.server.startsWith("http:")) {
    throw badKubeconfig(`context "${name}" names the user "${context.user}", which is not defined`);
  }
  const namespace = context.namespace || "default";
  return { context: name, namespace, userName: context.user, cluster, user: user ?? EMPTY_USER };
}

function contextsHint({ contexts, searched }: Kubeconfig): string {
  return contexts.size > 0
    ? `Use one of these contexts: ${[...contexts.keys()].join(", ")}.`
    : `No context is defined in ${searched.join(", ")}. Pass --kubeconfig, or set KUBECONFIG.`;
}

async function withoutContext(
  config: Kubeconfig,
  options: ConnectionOptions,
  { env, serviceAccountFolder }: ProcessEnvironment,
): Promise<Selection> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(serviceAccountFolder, "token");
  // The in-cluster account is used only if no kubeconfig was supplied. Whoever gave one meant its cluster, not their CI
  // job's.
  const supplied = Boolean(options.kubeconfig || env.KUBECONFIG) || config.contexts.size > 0;
  if (supplied || !host || !port || !existsSync(tokenFile)) {
    const message = config.contexts.size > 0 ? "the kubeconfig has no current context" : "no kubeconfig was found";
    throw badKubeconfig(message, contextsHint(config));
  }
  const namespace =
    env.POD_NAMESPACE || (await readFile(join(serviceAccountFolder, "namespace"), "utf8").catch(() => ""));
  return {
    context: "in-cluster",
    namespace: namespace.trim() || "default",
    userName: "the pod's service account",
    cluster: {
      ...EMPTY_CLUSTER,
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      "certificate-authority": join(serviceAccountFolder, "ca.crt"),
    },
    user: { ...EMPTY_USER, tokenFile },
  };
}

function serverOf({ cluster: { server }, context }: Selection): URL {
  const address = server.includes("://") ? server : `https://${server}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw badKubeconfig(`the cluster of context "${context}" has no valid server`, "Give it as https://HOST:PORT.");
  }
  return new URL(address);
}

async function readPem<K extends string>(
  entry: Record<K | `${K}-data`, string>,
  field: K,
): Promise<string | undefined> {
  const [path, data] = [entry[field], entry[`${field}-data`]];
  if (!path && !data) return undefined;
  const pem = data
    ? Buffer.from(data, "base64").toString()
    : await readFile(path, "utf8").catch((error: unknown) => {
        const hint = `${field} names a file. For the contents in base64, use ${field}-data.`;
        const named = path.length < 200 && !path.includes("\n") ? ` ${path}` : "";
        throw badKubeconfig(`the ${field} file${named} cannot be read (${textAt(error, "code")})`, hint);
      });
  if (pem.includes("-----BEGIN ")) return pem;
  throw badKubeconfig(data ? `${field}-data is not PEM text in base64` : `the ${field} file ${path} is not PEM text`);
}

async function certificateOf(user: UserEntry): Promise<ClientCertificate | undefined> {
  const cert = await readPem(user, "client-certificate");
  if (!cert) return undefined;
  const key = await readPem(user, "client-key");
  if (!key) throw badKubeconfig("the user has a client certificate but no key", "Add client-key or client-key-data.");
  return { cert, key };
}

function impersonationHeaders(user: UserEntry): Record<string, string[]> {
  const headers = Object.entries({
    "impersonate-user": [user.as].filter(Boolean),
    "impersonate-uid": [user["as-uid"]].filter(Boolean),
    "impersonate-group": user["as-groups"],
  })
    .concat(Object.entries(user["as-user-extra"]).map(([key, values]) => [extraHeader(key), values]))
    .filter(([, values]) => values.length > 0);
  if (headers.length > 0 && !user.as) {
    throw new Refusal({ code: "usage", message: "impersonating a group needs a user as well", hint: "Add --as." });
  }
  return Object.fromEntries(headers.map(([name, values]) => [name, values.map(headerValue)]));
}

function extraHeader(key: string): string {
  return `impersonate-extra-${encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29")}`.toLowerCase();
}

/** Encodes a header's value. Node sends one byte for each character, and the server reads those bytes as UTF-8. */
function headerValue(name: string): string {
  if (!/\p{Cc}/u.test(name)) return Buffer.from(name).toString("latin1");
  throw new Refusal({
    code: "usage",
    message: `cannot impersonate ${JSON.stringify(name)}: it has a control character`,
  });
}
