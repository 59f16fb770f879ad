import { Refusal } from "../model/problem.ts";
import { accessOf } from "./access.ts";
import { openClient } from "./client.ts";
import { openCredentials } from "./credentials.ts";
import { discoveryOf } from "./discovery.ts";
import { follow } from "./follow.ts";
import { followLog, tailLog } from "./logs.ts";
import { processEnvironment, resolveContext } from "./resolve-context.ts";
import { proxy } from "./proxied.ts";
import { requestTimeoutOf } from "./request-timeout.ts";
import { get, list } from "./reads.ts";
import { openRedirectingTransport } from "./redirects.ts";
import type { Cluster, ConnectOptions } from "./types.ts";
import { writesOf } from "./writes.ts";

/** Reads the kubeconfig, and starts the connection and any credential plugin without waiting for either. */
export async function connect(options: ConnectOptions, environment = processEnvironment()): Promise<Cluster> {
  const { concurrency = 32, contactTimeout = 60_000, emit } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new Refusal({ code: "usage", message: `concurrency must be a whole number from 1 up, not ${concurrency}` });
  }
  const requestTimeout = requestTimeoutOf(options);
  const resolved = await resolveContext(options, environment);
  const closing = new AbortController();
  const closed = closing.signal;
  const close = (): void => closing.abort(new Error("the connection to the cluster was closed"));
  try {
    const credentials = await openCredentials(resolved, environment.env, closed, options.credentialCache);
    const transport = await openRedirectingTransport(resolved, environment.env, closed);
    const limits = { concurrency, contactTimeout, requestTimeout };
    const client = openClient({ resolved, credentials, transport, ...limits, emit, closed });
    return {
      context: resolved.context,
      server: resolved.server.origin + resolved.server.pathname.replace(/\/+$/, ""),
      defaultNamespace: resolved.namespace,
      discover: discoveryOf(client),
      get: (address, call) => get(client, address, call),
      getPath: (path, call) => client.json({ path, gzip: true, signal: call?.signal }),
      list: async (collection, call) => (await list(client, collection, call?.signal)).items,
      follow: (collection, handlers, signal) => follow(client, collection, handlers, signal),
      ...writesOf(client),
      ...accessOf(client, resolved.userName),
      tailLog: async (log) => tailLog(client, log),
      followLog: (log, onLine) => followLog(client, log, onLine),
      proxy: (request) => proxy(client, request),
      close,
    };
  } catch (error) {
    close();
    throw error;
  }
}
