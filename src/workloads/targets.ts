// Which workloads a command line means.
import { ifAllowed } from "../kube/api-error.ts";
import type { CallOptions, Cluster } from "../kube/types.ts";
import { isKind } from "../model/kinds.ts";
import { ACTIVE, VERSION, VERSION_OF } from "../model/marks.ts";
import { groupKindOf, idOf, keyOf, type KubeObject, type Manifest, type ObjectId } from "../model/object.ts";
import { locationOf, misuse, type Problem, Refusal, refuseIfAny } from "../model/problem.ts";
import { type ResourceType, SHORT_NAMES, typeSpelled } from "../model/resource-type.ts";
import { uniqueBy } from "../util/data.ts";
import { notFound, WORKLOAD_TYPES, workloadAddressOf } from "./workload.ts";

export type Targets = {
  /** `TYPE/NAME…`, `TYPE NAME…`, or types alone with a selector or `all`. */
  words?: readonly string[];
  selector?: string;
  all?: boolean;
  /** Their workloads are the targets, and their other objects are ignored. */
  manifests?: readonly Manifest[];
  /** The types that may be named, or found in the manifests. The default is those that roll out. */
  types?: readonly ResourceType[];
};

/** `explicit` says that the user named the namespace, so a manifest may not name another. */
export type Scope = { namespace: string; explicit?: boolean };

export type Wanted = { ids: ObjectId[] } | { types: readonly ResourceType[] };

const FORMS = "Write deployment/web, statefulset db, -l app=web or -f FILE.";

function badTarget(message: string, hint = FORMS): Refusal {
  return misuse(message, hint);
}

function oneOf(names: readonly string[]): string {
  return `${names.slice(0, -1).join(", ")} or ${names.at(-1)}`;
}

function typeAmong(types: readonly ResourceType[], word: string): ResourceType {
  const type = typeSpelled(word, types);
  if (type) return type;
  const spellings = types.map((known) => `${known.kind.toLowerCase()} (${SHORT_NAMES.get(known)})`);
  throw badTarget(`${JSON.stringify(word)} is not ${oneOf(spellings)}`);
}

function idFor({ group, kind }: ResourceType, name: string, { namespace }: Scope): ObjectId {
  if (/^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/.test(name)) return { group, kind, namespace, name };
  throw badTarget(`${JSON.stringify(name)} is not a valid name for a ${kind}`);
}

function idsIn(
  manifests: readonly Manifest[],
  types: readonly ResourceType[],
  { namespace, explicit }: Scope,
): ObjectId[] {
  const workloads = manifests.filter(({ object }) => isKind(object, ...types.map(groupKindOf)));
  if (workloads.length === 0) {
    throw new Refusal({
      code: "workload-not-found",
      message: `The files hold no ${oneOf(types.map(({ kind }) => kind))}`,
    });
  }
  const elsewhere = workloads.filter(
    ({ object }) => explicit && (object.metadata.namespace || namespace) !== namespace,
  );
  refuseIfAny(
    elsewhere.map((manifest) => ({
      code: "usage",
      ...locationOf(manifest),
      message: `its namespace is ${manifest.object.metadata.namespace}, but --namespace is ${namespace}`,
    })),
  );
  return workloads.map(({ object }) => ({ namespace, ...idOf(object) }));
}

export function parseTargets(targets: Targets, scope: Scope): Wanted {
  const { words = [], selector, all, manifests, types: known = WORKLOAD_TYPES } = targets;
  const typeNamed = (word: string): ResourceType => typeAmong(known, word);
  // An unset variable in `-l "$LABELS"` must not mean every workload.
  if (selector?.trim() === "") throw badTarget("The selector is empty", "To mean every workload, give --all.");
  const selects = selector !== undefined || all === true;
  if (manifests) {
    if (words.length > 0 || selects) throw badTarget("Files cannot be combined with other targets");
    return { ids: idsIn(manifests, known, scope) };
  }
  const [first, ...names] = words;
  if (selects) {
    if (names.length > 0 || first?.includes("/")) throw badTarget("Names cannot be combined with a selector or --all");
    return { types: first === undefined ? WORKLOAD_TYPES : [...new Set(first.split(",").map(typeNamed))] };
  }
  if (first === undefined) throw badTarget("No workload is given");
  if (first.includes("/")) {
    const idOfWord = (word: string): ObjectId => {
      const [, type, name] = /^([^/]*)\/(.*)$/s.exec(word) ?? [];
      if (type === undefined || name === undefined) throw badTarget(`${JSON.stringify(word)} lacks its type`);
      return idFor(typeNamed(type), name, scope);
    };
    return { ids: words.map(idOfWord) };
  }
  const types = first.split(",").map(typeNamed);
  if (names.length === 0) throw badTarget(`No name follows ${first}`, `${FORMS} To mean all of them, give --all.`);
  return { ids: types.flatMap((type) => names.map((name) => idFor(type, name, scope))) };
}

/** A blue-green Deployment's plain name stands for the version that has the traffic. */
async function findNamed(cluster: Cluster, id: ObjectId, options?: CallOptions): Promise<KubeObject | undefined> {
  const address = workloadAddressOf(id);
  const named = await cluster.get(address, options);
  if (named || id.kind !== "Deployment") return named;
  const versions = await ifAllowed(
    cluster.list({ type: address.type, namespace: id.namespace, labelSelector: VERSION }, options),
  );
  return versions?.find(
    ({ metadata: { annotations } }) => annotations?.[VERSION_OF] === id.name && annotations[ACTIVE] === "true",
  );
}

/** The live workloads. Every name must exist, and a selector must match something. */
export async function resolveTargets(
  cluster: Cluster,
  targets: Targets,
  scope: Scope,
  options?: CallOptions,
): Promise<KubeObject[]> {
  const wanted = parseTargets(targets, scope);
  if ("ids" in wanted) {
    const ids = uniqueBy(wanted.ids, keyOf);
    const found = await Promise.all(ids.map((id) => findNamed(cluster, id, options)));
    refuseIfAny(ids.flatMap((id, index): Problem[] => (found[index] ? [] : [notFound(id)])));
    return uniqueBy(
      found.flatMap((workload) => workload ?? []),
      keyOf,
    );
  }
  const { namespace } = scope;
  const { selector } = targets;
  const lists = wanted.types.map((type) => cluster.list({ type, namespace, labelSelector: selector }, options));
  const workloads = (await Promise.all(lists)).flat();
  if (workloads.length > 0) return workloads;
  const kinds = wanted.types.map(({ kind }) => kind).join(" or ");
  const message = `No ${kinds} ${selector ? `matches ${selector}` : "exists"} in namespace ${namespace}`;
  throw new Refusal({ code: "workload-not-found", message });
}
