// Chooses label selectors that cover many workloads' pods with few watches, and few of anyone else's.
import { isKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { formatSelector, type Requirement, type Selector, selectorOf } from "../model/selector.ts";
import { at, groupBy } from "../util/data.ts";

/** More would make a URL too long for some proxies. */
const LONGEST_SELECTOR = 4000;

function podSelectorOf(object: KubeObject): Selector {
  // A Job's own selector is made by the server, from a UID that is not known yet.
  if (isKind(object, "Job.batch") && at(object, "spec", "manualSelector") !== true) {
    return [{ key: "job-name", operator: "In", values: [object.metadata.name] }];
  }
  return selectorOf(object) ?? [];
}

/** For each workload of one namespace, a selector that its pods match. Undefined is the whole namespace. */
export function scopesFor(workloads: readonly KubeObject[]): Map<KubeObject, string | undefined> {
  const choices = new Map(
    workloads.map((workload) => [workload, podSelectorOf(workload).filter(({ operator }) => operator === "In")]),
  );
  const uses = groupBy([...choices.values()].flat(), ({ key }) => key);
  const popularity = ({ key }: Requirement): number => uses.get(key)?.length ?? 0;
  const groups = groupBy(
    workloads,
    (workload) => choices.get(workload)?.toSorted((a, b) => popularity(b) - popularity(a))[0]?.key,
  );

  const scopes = new Map<KubeObject, string | undefined>();
  for (const [key, members] of groups) {
    const merged = [
      ...groupBy(
        members.flatMap((member) => choices.get(member) ?? []),
        (requirement) => requirement.key,
      ),
    ]
      .filter(([, requirements]) => requirements.length >= members.length)
      .filter(([shared]) =>
        members.every((member) => choices.get(member)?.some((requirement) => requirement.key === shared)),
      )
      .map(([shared, requirements]) => ({
        key: shared,
        operator: "In",
        values: [...new Set(requirements.flatMap(({ values }) => values))],
      }));
    const exact = formatSelector(merged);
    for (const member of members) scopes.set(member, key && exact.length <= LONGEST_SELECTOR ? exact : key);
  }
  return scopes;
}
