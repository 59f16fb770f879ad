// Lets another program read the cluster through our connection.
// It then has our server and identity, however those were given, with no credential handed over, and it cannot write.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { apiVersionOf, type ResourceType } from "../model/resource-type.ts";
import { type Fields, groupBy, uniqueBy } from "../util/data.ts";
import { toJson } from "../util/json.ts";
import { ApiError } from "./api-error.ts";
import { groupVersionPath } from "./paths.ts";
import type { Cluster } from "./types.ts";

export type RelayOptions = {
  /** The types that the cluster serves. */
  served: readonly ResourceType[];
  /** Types to list as well, which have no objects yet. */
  coming: readonly ResourceType[];
  /** Sees each reply of the server. */
  onReply: (reply: Fields) => void;
  signal?: AbortSignal;
};

type Answer = { code: number; body: object };

function failure(code: number, reason: string, message: string): Answer {
  return { code, body: { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message } };
}

/** The documents of API discovery, by path. They are made from what we have read, which saves a request for each group. */
export function discoveryDocuments(types: readonly ResourceType[]): Map<string, object> {
  const versionsIn = (own: readonly ResourceType[]): { groupVersion: string; version: string }[] =>
    uniqueBy(own, apiVersionOf).map((type) => ({ groupVersion: apiVersionOf(type), version: type.version }));
  const groups = [...groupBy(types, ({ group }) => group)].flatMap(([name, own]) =>
    name ? { name, versions: versionsIn(own), preferredVersion: versionsIn(own)[0] } : [],
  );
  const lists = [...groupBy(types, ({ group, version }) => groupVersionPath(group, version))].map(([path, own]) => {
    const resources = own.map(({ plural, singular = "", namespaced, kind, verbs = ["get", "list"] }) => ({
      name: plural,
      singularName: singular,
      namespaced,
      kind,
      verbs,
    }));
    return [path, { kind: "APIResourceList", groupVersion: versionsIn(own)[0]?.groupVersion, resources }] as const;
  });
  return new Map<string, object>([
    ["/api", { kind: "APIVersions", versions: ["v1"] }],
    ["/apis", { apiVersion: "v1", kind: "APIGroupList", groups }],
    ...lists,
  ]);
}

function isPathOf({ group, version, plural }: ResourceType, path: string): boolean {
  const base = `${groupVersionPath(group, version)}/`;
  const rest = path.startsWith(base) ? path.slice(base.length).replace(/^namespaces\/[^/]+\//, "") : "";
  return rest.split("/")[0] === plural;
}

/**
 * Runs `body` with the URL of a relay on loopback. The URL's path is random, and so keeps out the machine's other
 * users: give it to the program in its environment, never on its command line. It rejects if contact was lost meanwhile.
 */
export async function withRelay<T>(
  cluster: Pick<Cluster, "getPath">,
  { served, coming, onReply, signal }: RelayOptions,
  body: (url: string) => Promise<T>,
): Promise<T> {
  const prefix = `/${randomBytes(24).toString("hex")}`;
  const documents = discoveryDocuments([...served, ...coming]);
  const errors: unknown[] = [];

  async function answer(method = "", url = ""): Promise<Answer> {
    if (!url.startsWith(`${prefix}/`)) return failure(403, "Forbidden", "forbidden");
    if (method !== "GET") return failure(405, "MethodNotAllowed", "nothing may be written while a chart is rendered");
    const { pathname, search } = new URL(`http://relay${url.slice(prefix.length)}`);
    const document = documents.get(pathname);
    if (document) return { code: 200, body: document };
    if (coming.some((type) => isPathOf(type, pathname))) return failure(404, "NotFound", "not found");
    try {
      const reply = await cluster.getPath(pathname + search, { signal });
      onReply(reply);
      return { code: 200, body: reply };
    } catch (error) {
      if (error instanceof ApiError) return failure(error.code, error.reason, error.message);
      errors.push(error);
      return failure(400, "BadRequest", "the cluster could not be read");
    }
  }

  const server = createServer(({ method, url }, response) => {
    void answer(method, url).then((reply) =>
      response.writeHead(reply.code, { "content-type": "application/json" }).end(toJson(reply.body)),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    const result = await body(`http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`);
    if (errors.length > 0) throw errors[0];
    return result;
  } finally {
    server.close().closeAllConnections();
  }
}
