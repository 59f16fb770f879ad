import { isKind } from "../model/kinds.ts";
import { groupKindOf } from "../model/object.ts";
import { textAt } from "../util/data.ts";
import { isDeniedByRole, missingNamespaceIn, type Rejection } from "./parse-api-error.ts";
import { typesDefinedBy } from "./resolve.ts";
import { BINDINGS, ROLES } from "./stages.ts";
import type { Change } from "./types.ts";

/** Kinds that decide whether the server admits a pod. */
const ADMITS_PODS = [
  "ServiceAccount",
  "PriorityClass.scheduling.k8s.io",
  "RuntimeClass.node.k8s.io",
  "LimitRange",
  "ResourceQuota",
  "Namespace",
];

/** Tells a dry run that failed only for want of something that `unwritten` will create or change. */
export function deferralTest(
  unwritten: readonly Change[],
  newNamespace?: string,
): (change: Change, rejection: Rejection) => boolean {
  const objects = unwritten.map(({ object }) => object);
  const namesOf = (...kinds: string[]): Set<string> =>
    new Set(objects.filter((object) => isKind(object, ...kinds)).map(({ metadata }) => metadata.name));
  const namespaces = namesOf("Namespace");
  const roles = namesOf(...ROLES);
  const types = objects.flatMap(typesDefinedBy);
  const kinds = new Set(types.map(groupKindOf));
  const changesAdmission = namesOf(...ADMITS_PODS).size > 0;
  const changesQuota = namesOf("ResourceQuota").size > 0;

  return ({ object }, rejection) => {
    if (isDeniedByRole(rejection)) return false;
    const namespace = missingNamespaceIn(rejection);
    if (namespace) return namespace === newNamespace || namespaces.has(namespace);
    if (kinds.has(groupKindOf(object))) return true;
    if (isKind(object, ...BINDINGS))
      return [403, 404].includes(rejection.code) && roles.has(textAt(object, "roleRef", "name") ?? "");
    if (rejection.code !== 403) return false;
    return isKind(object, "Pod") ? changesAdmission : changesQuota && rejection.message.includes("quota");
  };
}
