import { Refusal } from "../model/problem.ts";
import { accessOf } from "./access.ts";
import { openClient } from "./client.ts";
import { openCredentials } from "./credentials.ts";
import { discoveryOf } from "./discovery.ts";
import { follow } from "./follow.ts";
import { followLog, tailLog } from "./logs.ts";
import { loadProfile, type Surroundings } from "./profile.ts";
import { get, list } from "./reads.ts";
import { openTransport } from "./transport.ts";
import type { Cluster, ConnectOptions } from "./types.ts";
import { writesOf } from "./writes.ts";

const SERVICE_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Reads the kubeconfig, and starts the connection and any credential plugin without waiting for either. */
export async function connect(
  options: ConnectOptions,
  surroundings: Surroundings = { env: process.env, serviceAccountFolder: SERVICE_ACCOUNT_FOLDER },
): Promise<Cluster> {
  const { concurrency = 32, contactTimeout = 60_000, emit } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new Refusal({ code: "usage", message: `concurrency must be a whole number from 1 up, not ${concurrency}` });
  }
  const profile = await loadProfile(options, surroundings);
  const closing = new AbortController();
  const closed = closing.signal;
  const close = (): void => closing.abort(new Error("the connection to the cluster was closed"));
  try {
    const credentials = await openCredentials(profile, surroundings.env, closed);
    const transport = await openTransport(profile, closed);
    const client = openClient({ profile, credentials, transport, concurrency, contactTimeout, emit, closed });
    return {
      context: profile.context,
      server: profile.server.origin + profile.server.pathname.replace(/\/+$/, ""),
      defaultNamespace: profile.namespace,
      discover: discoveryOf(client),
      get: (address, call) => get(client, address, call),
      list: async (collection, call) => (await list(client, collection, call?.signal)).items,
      follow: (collection, handlers, signal) => follow(client, collection, handlers, signal),
      ...writesOf(client),
      ...accessOf(client, profile.userName),
      tailLog: async (log) => tailLog(client, log),
      followLog: (log, onLine) => followLog(client, log, onLine),
      close,
    };
  } catch (error) {
    close();
    throw error;
  }
}
