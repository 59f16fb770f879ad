import type { Emit } from "../model/events.ts";
import type { KubeObject } from "../model/object.ts";
import type { Discovery, Permission, ResourceType } from "../model/resource-type.ts";
import type { CredentialCache } from "./credential-cache.ts";
import type { Fields } from "../util/data.ts";

export type ConnectionOptions = {
  kubeconfig?: string;
  context?: string;
  /** The kubeconfig's cluster to use, in place of the context's. */
  cluster?: string;
  /** The kubeconfig's user to use, in place of the context's. */
  user?: string;
  /** The API server's URL. With it, no kubeconfig is needed. */
  server?: string;
  token?: string;
  /** The path of a PEM file, as are `clientCertificate` and `clientKey`. */
  certificateAuthority?: string;
  clientCertificate?: string;
  clientKey?: string;
  insecureSkipTlsVerify?: boolean;
  tlsServerName?: string;
  /** A limit on each request, as milliseconds or text such as `30s`. It ends no watch or followed log. 0 is none. */
  requestTimeout?: number | string;
  /** From `createCredentialCache`. Connections that are given the same one share the answers of credential plugins. */
  credentialCache?: CredentialCache;
  as?: string;
  asGroups?: readonly string[];
  /** The most writes in flight at once. The bound falls while the server answers 429. */
  concurrency?: number;
  /** How long, in milliseconds, contact may be lost before it counts as lost for good. */
  contactTimeout?: number;
};

export type ConnectOptions = ConnectionOptions & {
  /** Receives `request` events, each distinct warning of the server, and a `note` when contact is lost or regained. */
  emit: Emit;
};

/** Enough of a type to build its URL. When `namespaced` is false, any namespace is ignored. */
export type Endpoint = Pick<ResourceType, "group" | "version" | "kind" | "plural"> & { namespaced?: boolean };

/** The objects of a type, in one namespace or, without one, in the whole cluster. */
export type Collection = {
  type: Endpoint;
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Fetch only `metadata`. Items still get their real `apiVersion` and `kind`. */
  metadataOnly?: boolean;
  /** The first list may come from the server's cache, which is quicker and may be behind. */
  cached?: boolean;
};

export type Address = { type: Endpoint; namespace?: string; name: string };

export type CallOptions = { signal?: AbortSignal };

export type WriteOptions = CallOptions & {
  manager?: string;
  dryRun?: boolean;
  /** Skip the queue of bounded writes, as a lock's renewal must. */
  urgent?: boolean;
  /**
   * Awaited after the write leaves the queue, before each attempt; it throws to stop the write. `uncertain` says that
   * an earlier attempt may have been stored.
   */
  beforeSend?: (uncertain: boolean) => Promise<void>;
};

export type Patch = { type: "json"; body: readonly unknown[] } | { type: "merge" | "strategic"; body: object };

export type RemoveOptions = WriteOptions & {
  uid?: string;
  resourceVersion?: string;
  propagation?: "Background" | "Foreground" | "Orphan";
  gracePeriodSeconds?: number;
};

export type FollowHandlers = {
  /** The whole collection: first, and again whenever the watch could not resume soon. Later lists are never cached. */
  onList: (items: KubeObject[]) => void;
  onChange: (object: KubeObject, deleted: boolean) => void;
  /** Whether the view is being kept current. It starts as true with the first list. */
  onContact?: (current: boolean) => void;
};

export type LogOptions = CallOptions & { namespace: string; pod: string; container: string };

export type ProxyRequest = {
  kind: "Pod" | "Service";
  namespace: string;
  name: string;
  port: number | string;
  scheme?: "http" | "https";
  /** It may have a query string. */
  path: string;
  /** How much of the body is wanted. By default none is. */
  maxBytes?: number;
  signal: AbortSignal;
};

/** An answer from `api-server` means that the request did not reach its target, or that nothing came back. */
export type ProxyReply =
  { from: "target"; status: number; body: string } | { from: "api-server"; status: number; message: string };

/**
 * A connection to one API server. Calls retry what is safe to repeat. They reject with `ApiError` for the server's
 * answer, with `Unreachable` when contact is lost for good, and with the signal's reason when it aborts.
 */
export type Cluster = {
  /** The context's name. It is empty when the options alone name the server. */
  context: string;
  server: string;
  /** The context's namespace, else `default`. */
  defaultNamespace: string;
  /** The types that the server serves. They are fetched once, unless `refresh` is given. */
  discover: (options?: CallOptions & { refresh?: boolean }) => Promise<Discovery>;
  /** Reads an object. Resolves to undefined for a 404. */
  get: (address: Address, options?: CallOptions) => Promise<KubeObject | undefined>;
  /** Reads any path of the API, with its query, as JSON. */
  getPath: (path: string, options?: CallOptions) => Promise<Fields>;
  list: (collection: Collection, options?: CallOptions) => Promise<KubeObject[]>;
  /** Lists, then watches. Resolves when the signal aborts, and rejects when it cannot go on. */
  follow: (collection: Collection, handlers: FollowHandlers, signal: AbortSignal) => Promise<void>;
  /** Server-side apply, with strict validation. */
  apply: (type: Endpoint, object: KubeObject, options?: WriteOptions & { force?: boolean }) => Promise<KubeObject>;
  /** Creates an object. A repeat gets 409. One with `generateName` is named here, so that it is stored once. */
  create: (type: Endpoint, object: KubeObject, options?: WriteOptions) => Promise<KubeObject>;
  /** Replaces an object with a PUT. */
  update: (type: Endpoint, object: KubeObject, options?: WriteOptions) => Promise<KubeObject>;
  /** Patches an object. The patch must be safe to repeat: one that only sets values, or that has a precondition. */
  patch: (address: Address, patch: Patch, options?: WriteOptions & { subresource?: string }) => Promise<KubeObject>;
  /**
   * Deletes an object. Resolves to false when it was already gone, or had another UID. With no precondition, it reads
   * the UID first.
   */
  remove: (address: Address, options?: RemoveOptions) => Promise<boolean>;
  /** Those of the permissions that the account lacks. */
  denied: (permissions: readonly Permission[], options?: CallOptions) => Promise<Permission[]>;
  /** The account's name as the server knows it, else the kubeconfig's name for it. */
  whoAmI: (options?: CallOptions) => Promise<string>;
  /** The end of a container's log, bounded in size. */
  tailLog: (options: LogOptions & { lines: number; previous?: boolean }) => Promise<string[]>;
  /** Passes on each line of a started container's log once, across reconnections, until its run ends. */
  followLog: (options: LogOptions, onLine: (line: string) => void) => Promise<void>;
  /** One GET to a pod or a Service through the API server. It is not retried, and never counts as lost contact. */
  proxy: (request: ProxyRequest) => Promise<ProxyReply>;
  /** Ends every request and leaves no handle open. */
  close: () => void;
};
