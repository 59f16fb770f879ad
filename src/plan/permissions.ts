// What a plan needs to be allowed, beyond the writes that its dry runs have tried.
import { childTypesOf, hasPods, needsEvents, needsWatching } from "../health/inputs.ts";
import { isTask } from "../model/kinds.ts";
import type { Problem } from "../model/problem.ts";
import { type Permission, type ResourceType, TYPES } from "../model/resource-type.ts";
import { uniqueBy } from "../util/data.ts";
import { isJudged } from "./changes.ts";
import type { ApplyPolicy, Change, Removal } from "./types.ts";

export function needs(
  verbs: readonly string[],
  type: ResourceType,
  namespace: string | undefined,
  subresource?: string,
): Permission[] {
  return verbs.map((verb) => ({
    verb,
    group: type.group,
    resource: type.plural,
    subresource,
    namespace: type.namespaced ? namespace : undefined,
  }));
}

export function watchPermissions({ object, type }: Pick<Change, "object" | "type">): Permission[] {
  if (!needsWatching(object)) return [];
  const { namespace } = object.metadata;
  const types = [type, ...childTypesOf(object), ...(needsEvents(object) ? [TYPES.Event] : [])];
  return [
    ...types.flatMap((watched) => needs(["list", "watch"], watched, namespace)),
    ...(isTask(object) ? needs(["get"], TYPES.Pod, namespace) : []),
    ...(hasPods(object) ? needs(["get"], TYPES.Pod, namespace, "log") : []),
  ];
}

export function permissionsFor(
  changes: readonly Change[],
  removals: readonly Removal[],
  policy: ApplyPolicy,
): Permission[] {
  const all = [
    ...changes.flatMap((change) => [
      ...(change.write
        ? needs(change.live ? ["patch"] : ["create", "patch"], change.type, change.object.metadata.namespace)
        : []),
      ...(change.action === "replaced"
        ? needs(["delete", "create"], change.type, change.object.metadata.namespace)
        : []),
      ...(isJudged(change) && policy.wait !== false ? watchPermissions(change) : []),
    ]),
    ...removals.flatMap(({ keep, type, id }) => (keep ? [] : needs(["delete"], type, id.namespace))),
  ];
  return uniqueBy(all, ({ verb, group, resource, subresource, namespace }) =>
    [verb, group, resource, subresource, namespace].join(),
  );
}

export function forbiddenProblems(denied: readonly Permission[]): Problem[] {
  const subject = ({ group, resource, subresource, namespace }: Permission): string =>
    `${resource}${group ? `.${group}` : ""}${subresource ? `/${subresource}` : ""} ${namespace ? `in the namespace ${namespace}` : "in the cluster"}`;
  return uniqueBy(denied, subject).map((first) => {
    const verbs = new Set(denied.filter((other) => subject(other) === subject(first)).map(({ verb }) => verb));
    return {
      code: "forbidden",
      message: `this account may not ${[...verbs].join(", ")} ${subject(first)}`,
      hint: "Add that to its role.",
    };
  });
}
