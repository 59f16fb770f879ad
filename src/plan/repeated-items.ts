// List items with the same key. `kubectl apply` accepts them, but server-side apply does not.
import { isDeepStrictEqual } from "node:util";
import { isKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { containersOf, templatePathOf } from "../model/pod-template.ts";
import type { Problem } from "../model/problem.ts";
import { at, type Fields, groupBy, isFields, itemsAt, uniqueBy, withValue } from "../util/data.ts";

/** Spellings of a port's protocol that server-side apply takes for different keys, and that are all stored as TCP. */
const TCP_SPELLINGS = ["TCP", "", null];

/** Rewrites the list of mappings at a path. Anything else there is left for the server to refuse. */
function withItems<T extends object>(root: T, path: readonly string[], edit: (items: Fields[]) => Fields[]): T {
  const items = at(root, ...path);
  return Array.isArray(items) && items.every(isFields) ? withValue(root, path, edit(items)) : root;
}

function withContainerItems(object: KubeObject, list: string, edit: (items: Fields[]) => Fields[]): KubeObject {
  const template = templatePathOf(object);
  if (!template) return object;
  return ["initContainers", "containers"].reduce(
    (result, field) =>
      withItems(result, [...template, "spec", field], (all) => all.map((one) => withItems(one, [list], edit))),
    object,
  );
}

function portKeyOf({ containerPort, protocol }: Fields): string {
  return JSON.stringify([containerPort, protocol || "TCP"]);
}

/** Drops each port that says nothing more than another of its number does. */
function withoutRedundantPorts(ports: readonly Fields[]): Fields[] {
  const covers = (one: Fields, other: Fields): boolean =>
    portKeyOf(one) === portKeyOf(other) &&
    Object.entries(other).every(([key, value]) => key === "protocol" || isDeepStrictEqual(one[key], value));
  return ports.filter(
    (port, index) => !ports.some((other, place) => covers(other, port) && (place < index || !covers(port, other))),
  );
}

/** Whether a container lists one variable twice. Only `krane deploy`, and a rollback to what kubectl made, write that. */
export function repeatsEnv(object: KubeObject): boolean {
  return containersOf(object).some((container) => {
    const env = itemsAt(container, "env");
    return new Set(env.map(({ name }) => name)).size < env.length;
  });
}

function joinedAliases(aliases: readonly Fields[]): Fields[] {
  return [...groupBy(aliases, ({ ip }) => ip).values()].map((same) => {
    const hostnames = [...new Set(same.flatMap((alias): unknown => alias.hostnames ?? []))];
    return Object.assign({}, ...same, same.length > 1 && { hostnames }) as Fields;
  });
}

const byName = (items: readonly Fields[]): Fields[] => uniqueBy(items, ({ name }) => name);

/** Joins the repeated items that one item can stand for. A port's second name cannot be joined, and stays. */
export function withRepeatsJoined(object: KubeObject): KubeObject {
  if (isKind(object, "ServiceAccount")) return withItems(object, ["secrets"], byName);
  const template = templatePathOf(object);
  if (!template) return object;
  const aliased = withItems(object, [...template, "spec", "hostAliases"], joinedAliases);
  const pulling = withItems(aliased, [...template, "spec", "imagePullSecrets"], byName);
  return withContainerItems(pulling, "ports", withoutRedundantPorts);
}

/** The object as it is sent in an apply: each repeat of a TCP port spells its protocol in another way. */
export function withDistinctPortKeys(object: KubeObject): KubeObject {
  return withContainerItems(object, "ports", (ports) =>
    ports.map((port, index) => {
      const earlier = ports.slice(0, index).filter((other) => portKeyOf(other) === portKeyOf(port)).length;
      return earlier > 0 && (port.protocol || "TCP") === "TCP" ? { ...port, protocol: TCP_SPELLINGS[earlier] } : port;
    }),
  );
}

/** The ports that are repeated more often than an apply can express. */
export function repeatedPortFaults(object: KubeObject): Pick<Problem, "message" | "hint">[] {
  return containersOf(object).flatMap((container) =>
    [...groupBy(itemsAt(container, "ports"), portKeyOf).values()].flatMap((same) => {
      const { containerPort, protocol = "TCP" } = same[0] ?? {};
      const most = (protocol || "TCP") === "TCP" ? TCP_SPELLINGS.length : 1;
      if (same.length <= most) return [];
      const port = `${String(containerPort)}/${String(protocol)}`;
      const message = `container ${String(container.name)} lists the port ${port} ${same.length} times`;
      return [
        { message, hint: `Server-side apply can store ${most} of them. Refer to the port by its number instead.` },
      ];
    }),
  );
}
