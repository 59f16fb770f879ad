// Finds what each dependency is, in the manifests or in the cluster, and refuses one that could never be met.

import { hasCode } from "../../kube/api-error.ts";
import { addressOf, type Session } from "../../kube/runtime.ts";
import { type Declared, declaredBy, DEPENDS_ON, refText } from "../../model/dependencies.ts";
import { groupKindOf, type Key, keyOf } from "../../model/object.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import type { Discovery, ResourceType } from "../../model/resource-type.ts";
import { dependenciesAmong, matcherFor } from "../../plan/dependencies.ts";
import { cycleProblems } from "../../plan/dependency-order.ts";
import { dependencyOn } from "../../plan/dependency-waits.ts";
import { typesDefinedBy } from "../../plan/resolve.ts";
import type { Dependency } from "../../plan/steps.ts";
import { byKey, type Change, valuesAt } from "../../plan/types.ts";
import { uniqueBy } from "../../util/data.ts";
import type { Check } from "../profile.ts";

type Fault = Pick<Problem, "code" | "message" | "hint">;
/** A `fault` rules the dependency out. A `notice` is only worth knowing. */
type Found = { dependency?: Dependency; fault?: Fault; notice?: Fault };

/** The dependency that a reference to something outside the manifests stands for. */
function outsideDependency(ref: Declared, namespace: string, { types }: Discovery): Found {
  const spelled = ref.kind.toLowerCase();
  const inGroup = types.filter(({ group }) => ref.group === undefined || group === ref.group);
  const kinds = uniqueBy(
    inGroup.filter(({ kind }) => kind.toLowerCase() === spelled),
    groupKindOf,
  );
  const type = kinds.find(({ group }) => group === "") ?? kinds[0];
  const idIn = ({
    group,
    kind,
    namespaced,
  }: Pick<ResourceType, "group" | "kind" | "namespaced">): Dependency["id"] => ({
    group,
    kind,
    ...(namespaced && { namespace: ref.namespace ?? namespace }),
    name: ref.name,
  });
  if (type && (kinds.length === 1 || type.group === "")) return { dependency: { id: idIn(type), type } };
  const code = "invalid-annotation";
  if (type) {
    const hint = `Write ${kinds.map((one) => `${groupKindOf(one)}/${ref.name}`).join(" or ")}.`;
    return { fault: { code, message: "several API groups have that kind", hint } };
  }
  const meant = inGroup.find(({ plural, shortNames = [] }) => plural === spelled || shortNames.includes(spelled));
  if (meant) return { fault: { code, message: "that is no kind", hint: `Write ${meant.kind}/${ref.name}.` } };
  // Its CRD may yet be installed, by an operator or by another release.
  if (ref.group?.includes(".")) return { dependency: { id: idIn({ ...ref, group: ref.group, namespaced: true }) } };
  const hint = `Check its spelling. To wait for a kind that is not installed yet, write ${ref.kind}.GROUP/${ref.name}.`;
  return { fault: { code, message: "the cluster serves no such kind", hint } };
}

/** Reads the dependency once, so that a wait which cannot work is refused, and one that may be long is announced. */
async function lookedUp(session: Session, dependency: Dependency): Promise<Found> {
  const { id, type } = dependency;
  try {
    if (type && (await session.cluster.get(addressOf(type, id), session))) return { dependency };
  } catch (error) {
    if (hasCode(error, 403)) {
      const hint = `Let it get ${type?.plural}${id.namespace ? ` in the namespace ${id.namespace}` : ""}.`;
      return { fault: { code: "forbidden", message: "this account may not read that", hint } };
    }
    if (!hasCode(error, 404)) throw error;
  }
  const message = "that is neither in the manifests nor in the cluster, so the deploy waits for it";
  return { dependency, notice: { code: "missing-dependency", message } };
}

const REMOVED: Fault = {
  code: "missing-dependency",
  message: "this deploy removes that",
  hint: "Put it back in the manifests, or drop the dependency.",
};

export const dependenciesCheck: Check = async (session, { changes, removals }) => {
  const dependents = changes.filter(({ object, dormant }) => !dormant && declaredBy(object).length > 0);
  if (dependents.length === 0) return {};
  const objects = changes.map(({ object }) => object);
  const served = await session.cluster.discover(session);
  const discovery = { ...served, types: [...objects.flatMap(typesDefinedBy), ...served.types] };
  const matchesOf = matcherFor(objects);
  const removedFor = matcherFor(removals.filter(({ keep }) => !keep).map(({ live }) => live));
  const lookUps = new Map<Key, Promise<Found>>();
  const [problems, warnings]: [Problem[], Problem[]] = [cycleProblems(changes), []];

  async function find(change: Change, ref: Declared, index: number): Promise<Found> {
    if (removedFor(change.object)[index]?.keys.length) return { fault: REMOVED };
    const found = outsideDependency(ref, change.object.metadata.namespace ?? session.namespace, discovery);
    if (!found.dependency || !change.write) return found;
    const key = keyOf(found.dependency.id);
    const lookUp = lookUps.get(key) ?? lookedUp(session, found.dependency);
    lookUps.set(key, lookUp);
    return lookUp;
  }

  async function outsideOf(change: Change): Promise<[Key, Dependency[]]> {
    const each = matchesOf(change.object).map(async ({ ref, keys }, index): Promise<Dependency[]> => {
      if (keys.length > 0) return [];
      const { dependency, fault, notice } = await find(change, ref, index);
      const said = fault ?? notice;
      // Another tool's annotation is passed over where it cannot be followed, since it was not written for us.
      const isOurs = ref.annotation === DEPENDS_ON;
      if (said) {
        const message = `${ref.annotation} names ${refText(ref)}, but ${said.message}`;
        const code = fault && !isOurs ? "ignored-annotation" : said.code;
        (fault && isOurs ? problems : warnings).push({ ...said, ...locationOf(change), code, message });
      }
      return dependency ? [{ ...dependency, needsEndpoint: isOurs }] : [];
    });
    return [change.key, (await Promise.all(each)).flat()];
  }

  const outside = new Map(await Promise.all(dependents.map(outsideOf)));
  const [inside, planned] = [dependenciesAmong(objects), byKey(changes)];
  const annotate = (change: Change): Change => {
    const others = outside.get(change.key);
    const own = valuesAt(planned, inside.get(change.key) ?? []).map(dependencyOn);
    return others ? { ...change, dependencies: [...own, ...others] } : change;
  };
  return { problems, warnings, annotate };
};
