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

/** What is needed for one object alone, so that a rule with `resourceNames` is enough. */
export function needsFor(
  verbs: readonly string[],
  type: ResourceType,
  { namespace, name }: { namespace?: string; name: string },
): Permission[] {
  return needs(verbs, type, namespace).map((permission) => ({ ...permission, name: name || undefined }));
}

export function watchPermissions({
  object,
  type,
  settings,
}: Pick<Change, "object" | "type"> & Partial<Pick<Change, "settings">>): Permission[] {
  if (!needsWatching(object, settings)) return [];
  const { namespace } = object.metadata;
  const types = [...childTypesOf(object), ...(needsEvents(object) ? [TYPES.Event] : [])];
  return [
    ...needsFor(["list", "watch"], type, object.metadata),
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
        ? needsFor(change.live ? ["patch"] : ["create", "patch"], change.type, change.object.metadata)
        : []),
      ...(change.action === "replaced" ? needsFor(["delete", "create"], change.type, change.object.metadata) : []),
      ...(isJudged(change) && policy.wait !== false ? watchPermissions(change) : []),
    ]),
    ...removals.flatMap(({ keep, type, id }) => (keep ? [] : needsFor(["delete"], type, id))),
  ];
  return uniqueBy(all, ({ verb, group, resource, subresource, namespace, name }) =>
    [verb, group, resource, subresource, namespace, name].join(),
  );
}

const NAMES_SHOWN = 5;

function grantHint(denied: readonly Permission[]): string {
  if (denied.some(({ name }) => name === undefined)) return "Add that to its role, in a rule with no resourceNames.";
  const names = [...new Set(denied.map(({ name }) => name))];
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return `Add that to its role, at least for ${names.slice(0, NAMES_SHOWN).join(", ")}${more}.`;
}

export function forbiddenProblems(denied: readonly Permission[]): Problem[] {
  const subject = ({ group, resource, subresource, namespace }: Permission): string =>
    `${resource}${group ? `.${group}` : ""}${subresource ? `/${subresource}` : ""} ${namespace ? `in the namespace ${namespace}` : "in the cluster"}`;
  return uniqueBy(denied, subject).map((first) => {
    const alike = denied.filter((other) => subject(other) === subject(first));
    const verbs = new Set(alike.map(({ verb }) => verb));
    return {
      code: "forbidden",
      message: `this account may not ${[...verbs].join(", ")} ${subject(first)}`,
      hint: grantHint(alike),
    };
  });
}
