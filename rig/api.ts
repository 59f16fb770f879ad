import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Whatever the API server sends. The rig and the tests reach into it freely. */
export type Json = any;

export type Api = {
  /** Resolves to the reply, parsed if it is JSON. Rejects with a `Rejection` unless the status is 2xx. */
  send: (method: string, path: string, body?: unknown, contentType?: string) => Promise<Json>;
  /** Calls `onChange` with each object of a collection, now and whenever it changes, for ever. */
  follow: (path: string, onChange: (object: Json) => Promise<unknown>) => Promise<never>;
};

export const MERGE_PATCH = "application/merge-patch+json";
export const STRATEGIC_PATCH = "application/strategic-merge-patch+json";

export class Rejection extends Error {
  status: number;
  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** For `catch`: turns the given statuses into `undefined`. */
export function tolerate(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof Rejection && statuses.includes(error.status))) throw error;
  };
}

/**
 * A client for a flattened JSON kubeconfig with one context. It shares nothing with src/kube,
 * so that a fault there cannot hide itself from the tests.
 */
export function connect(kubeconfig: string): Api {
  const { clusters, users } = JSON.parse(readFileSync(kubeconfig, "utf8"));
  const [{ cluster }, { user }] = [clusters[0], users[0]];
  const pem = (data?: string): Buffer | undefined => (data ? Buffer.from(data, "base64") : undefined);
  if (!user.token && !user["client-certificate-data"]) {
    throw new Error(`The test cluster's user "${users[0].name}" needs a client certificate or a token.`);
  }
  const agent = new Agent({
    keepAlive: true,
    // Thousands of simulated pods would otherwise each open a connection.
    maxSockets: 64,
    ca: pem(cluster["certificate-authority-data"]),
    cert: pem(user["client-certificate-data"]),
    key: pem(user["client-key-data"]),
    servername: cluster["tls-server-name"],
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
  });

  async function open(method: string, path: string, body?: unknown, type?: string): Promise<IncomingMessage> {
    const payload = JSON.stringify(body) ?? "";
    const headers = {
      // Node gives a DELETE no length of its own accord, and the server then ignores its body.
      "content-length": Buffer.byteLength(payload),
      "content-type": type ?? "application/json",
      "user-agent": "test-rig",
      ...(user.token && { authorization: `Bearer ${user.token}` }),
    };
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      request(cluster.server + path, { method, agent, headers }, resolve)
        .on("error", reject)
        .end(payload);
    });
    const status = reply.statusCode ?? 0;
    if (status < 300) return reply;
    const message = await text(reply);
    if (status !== 429 || !reply.headers["retry-after"]) {
      throw new Rejection(status, `${method} ${path}: ${status} ${message}`);
    }
    await sleep(Number(reply.headers["retry-after"]) * 1000);
    return open(method, path, body, type);
  }

  return {
    async send(...args) {
      const reply = await open(...args);
      const body = await text(reply);
      return reply.headers["content-type"]?.includes("json") ? JSON.parse(body) : body;
    },

    async follow(path, onChange) {
      for (;;) {
        try {
          // A watch from version 0 begins with every object, so starting over also repeats whatever failed.
          const stream = await open("GET", `${path}?watch=true&resourceVersion=0`);
          for await (const line of createInterface({ input: stream })) {
            const { type, object } = JSON.parse(line);
            if (type !== "ADDED" && type !== "MODIFIED") continue;
            onChange(object)
              .catch(tolerate(404, 409))
              .catch((error: Error) => stream.destroy(error));
          }
        } catch (error) {
          console.error(`watching ${path}:`, error);
        }
        await sleep(500);
      }
    },
  };
}
