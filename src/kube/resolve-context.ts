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
import { overriddenCluster, overriddenUser } from "./overrides.ts";
import { proxyFor } from "./proxy.ts";
import type { ConnectionOptions } from "./types.ts";

/** The process's environment, and where a pod's service account is mounted. */
export type ProcessEnvironment = { env: NodeJS.ProcessEnv; serviceAccountFolder: string };

type Selection = { context: string; namespace: string; userName: string; cluster: ClusterEntry; user: UserEntry };

export type ClientCertificate = { cert: string; key: string };

/** All that is needed to reach one server as one user. */
export type ResolvedContext = Selection & {
  server: URL;
  /** Whether the options chose the server, so that the context's name does not say where requests go. */
  isServerGiven: boolean;
  /** Where the credentials come from, for a message. */
  credentialSource: string;
  proxy?: URL;
  ca?: string;
  certificate?: ClientCertificate;
  impersonation: Record<string, string[]>;
};

export function processEnvironment(): ProcessEnvironment {
  return { env: process.env, serviceAccountFolder: "/var/run/secrets/kubernetes.io/serviceaccount" };
}

export async function resolveContext(
  options: ConnectionOptions,
  environment: ProcessEnvironment,
): Promise<ResolvedContext> {
  const config = await readKubeconfig(options.kubeconfig, environment.env);
  const context = options.context || config.currentContext;
  // The pod's own token is never sent to a server that the options name.
  const isNamed = context || options.server || options.cluster || options.user;
  const selection = isNamed ? select(config, context, options) : await withoutContext(config, options, environment);
  const cluster = overriddenCluster(selection.cluster, options);
  const server = serverOf(cluster.server, options.server ? "--server" : context && `context "${context}"`);
  const given = overriddenUser(selection.user, options);
  const user = {
    // As with kubectl, credentials never travel in the clear.
    ...(server.protocol === "https:" ? given : EMPTY_USER),
    as: given.as,
    "as-groups": given["as-groups"],
    "as-uid": given["as-uid"],
    "as-user-extra": given["as-user-extra"],
  };
  const ca = await readPem(cluster, "certificate-authority");
  if (ca && cluster["insecure-skip-tls-verify"]) {
    throw badKubeconfig("the cluster has both a certificate authority and insecure-skip-tls-verify", "Remove one.");
  }
  return {
    ...selection,
    cluster,
    user,
    userName: user.as || (options.token || options.clientCertificate ? "" : selection.userName) || "an unnamed user",
    server,
    isServerGiven: Boolean(options.server || options.cluster),
    credentialSource: credentialSourceOf(selection, options),
    proxy: proxyFor(server, cluster["proxy-url"], environment.env),
    ca,
    certificate: await certificateOf(user),
    impersonation: impersonationHeaders(user),
  };
}

function select(config: Kubeconfig, name: string, options: ConnectionOptions): Selection {
  const context = name ? config.contexts.get(name) : { cluster: "", user: "", namespace: "" };
  if (!context) throw badKubeconfig(`the kubeconfig has no context "${name}"`, contextsHint(config));
  const [clusterName, userName] = [options.cluster || context.cluster, options.user || context.user];
  const undefinedEntry = (what: "cluster" | "user", entry: string): Refusal =>
    badKubeconfig(
      `${options[what] ? `--${what}` : `context "${name}"`} names the ${what} "${entry}", which is not defined`,
      `The kubeconfig has these: ${[...config[`${what}s`].keys()].join(", ") || "none"}.`,
    );
  const cluster = config.clusters.get(clusterName);
  if (!cluster && (options.cluster || (name && !options.server))) throw undefinedEntry("cluster", clusterName);
  const user = config.users.get(userName);
  const isPlain = overriddenCluster(cluster ?? EMPTY_CLUSTER, options).server.startsWith("http:");
  const isNeeded = options.user || (userName && !isPlain && !options.token && !options.clientCertificate);
  if (!user && isNeeded) throw undefinedEntry("user", userName);
  const namespace = context.namespace || "default";
  return { context: name, namespace, userName, cluster: cluster ?? EMPTY_CLUSTER, user: user ?? EMPTY_USER };
}

function credentialSourceOf({ context }: Selection, { token, clientCertificate, user }: ConnectionOptions): string {
  if (token || clientCertificate) return token ? "--token" : "--client-certificate";
  if (user) return `user "${user}"`;
  return context ? `context "${context}"` : "this command, which has no --token, --client-certificate or --user";
}

function contextsHint({ contexts, searched }: Kubeconfig): string {
  return contexts.size > 0
    ? `Use one of these contexts: ${[...contexts.keys()].join(", ")}.`
    : `No context is defined in ${searched.join(", ")}. Pass --kubeconfig or --server, or set KUBECONFIG.`;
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

function serverOf(server: string, origin: string): URL {
  const address = server.includes("://") ? server : `https://${server}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw badKubeconfig(`${origin || "the command"} names no valid server`, "Give it as https://HOST:PORT.");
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
  if (!key)
    throw badKubeconfig(
      "the user has a client certificate but no key",
      "Add --client-key, or client-key in the kubeconfig.",
    );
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
