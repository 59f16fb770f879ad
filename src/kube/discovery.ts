import { Unreachable } from "../model/problem.ts";
import type { Discovery, ResourceType } from "../model/resource-type.ts";
import { at, type Fields, itemsAt, textAt } from "../util/data.ts";
import { untilAborted } from "./abort.ts";
import { ApiError, hasCode } from "./api-error.ts";
import type { Client } from "./client.ts";
import { groupVersionPath } from "./paths.ts";
import type { Cluster } from "./types.ts";

type GroupVersion = { group: string; version: string };
type Served = { group: string; types: ResourceType[]; broken: boolean };

const ACCEPT = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat("application/json")
  .join(",");

export function discoveryOf(client: Client): Cluster["discover"] {
  let latest: Promise<Discovery> | undefined;
  return ({ refresh, signal } = {}) => {
    if (refresh || !latest) {
      const fetching = (latest = discover(client));
      fetching.catch(() => latest === fetching && (latest = undefined));
    }
    return untilAborted(latest, signal);
  };
}

async function discover(client: Client): Promise<Discovery> {
  const served = (await Promise.all(["/api", "/apis"].map((path) => readRoot(client, path)))).flat();
  return {
    types: served.flatMap(({ types }) => types),
    brokenGroups: [...new Set(served.filter(({ broken }) => broken).map(({ group }) => group))],
  };
}

async function readRoot(client: Client, path: string): Promise<Served[]> {
  const root = await client.json({ path, accept: ACCEPT, gzip: true }).catch((error: unknown): Fields => {
    if (hasCode(error, 404)) return {};
    throw error;
  });
  if (root.kind === "APIGroupDiscoveryList") return itemsAt(root, "items").flatMap(aggregatedGroup);
  if (root.kind === "APIVersions" || root.kind === "APIGroupList") {
    return Promise.all(legacyVersions(root).map((each) => readLegacyVersion(client, each)));
  }
  throw new Unreachable({
    code: "unreachable",
    message: `the server does not serve the Kubernetes API at ${path}`,
    hint: "Check the server's URL in the kubeconfig, and any path in it.",
  });
}

function textsAt(value: unknown, key: string): string[] {
  const found = at(value, key);
  return Array.isArray(found) ? found.filter((item) => typeof item === "string") : [];
}

function aggregatedGroup(entry: Fields): Served[] {
  const group = textAt(entry, "metadata", "name") ?? "";
  return itemsAt(entry, "versions").map((served) => ({
    group,
    broken: served.freshness === "Stale",
    types: itemsAt(served, "resources")
      .map((resource) => ({
        group,
        version: textAt(served, "version") ?? "",
        kind: textAt(resource, "responseKind", "kind") ?? "",
        plural: textAt(resource, "resource") ?? "",
        namespaced: resource.scope === "Namespaced",
        singular: textAt(resource, "singularResource"),
        shortNames: textsAt(resource, "shortNames"),
        verbs: textsAt(resource, "verbs"),
        subresources: itemsAt(resource, "subresources").flatMap((each) => textAt(each, "subresource") ?? []),
      }))
      .filter(({ kind }) => kind),
  }));
}

function legacyVersions(root: Fields): GroupVersion[] {
  const core = textsAt(root, "versions").map((version) => ({ group: "", version }));
  const named = itemsAt(root, "groups").flatMap((entry) => {
    const versions = [at(entry, "preferredVersion"), ...itemsAt(entry, "versions")];
    const names = new Set(versions.flatMap((each) => textAt(each, "version") ?? []));
    return Array.from(names, (version) => ({ group: textAt(entry, "name") ?? "", version }));
  });
  return [...core, ...named];
}

async function readLegacyVersion(client: Client, { group, version }: GroupVersion): Promise<Served> {
  let resources: Fields[];
  try {
    resources = itemsAt(
      await client.json({ path: groupVersionPath(group, version), bestEffort: group !== "" }),
      "resources",
    );
  } catch (error) {
    if (group && error instanceof ApiError) return { group, types: [], broken: true };
    throw error;
  }
  const names = resources.map((resource) => (textAt(resource, "name") ?? "").split("/"));
  const types = resources.flatMap((resource, index) => {
    const [plural = "", subresource] = names[index] ?? [];
    if (subresource) return [];
    return {
      group,
      version,
      kind: textAt(resource, "kind") ?? "",
      plural,
      namespaced: resource.namespaced === true,
      singular: textAt(resource, "singularName"),
      shortNames: textsAt(resource, "shortNames"),
      verbs: textsAt(resource, "verbs"),
      subresources: names.flatMap(([parent, child]) => (parent === plural && child ? child : [])),
    };
  });
  return { group, types, broken: false };
}
