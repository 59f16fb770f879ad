// Compares a recorded manifest with its live object, with no dry run.
//
// The server takes a field from its owner when someone else changes or removes it. So a field that our apply still owns is
// as we left it, whatever the server or a webhook made of its value, and one that nobody owns is a default.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import type { DriftedField } from "../../model/drift.ts";
import { isKind } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { parseQuantity } from "../../model/quantity.ts";
import { at, fieldsAt, isFields, textAt } from "../../util/data.ts";
import { childIn, type FieldSet, isEmpty, isItem, itemKeysOf, pathText, setOf, union } from "../field-set.ts";
import { isOurApply } from "../managers.ts";

/** A difference, before it is known to be drift. `path` is made of a field set's keys. */
export type Difference = { path: string[]; change: DriftedField["change"]; owner?: ManagedFieldsEntry };

export type Comparing = {
  /** Whether our last apply was of this manifest. A rollback may have put back a hotfix in its place. */
  wasApplied: boolean;
  isDrift: (difference: Difference) => boolean;
};

type Owner = { entry: ManagedFieldsEntry; set: FieldSet };

/** A place in the object, with the managers that own it or something under it. */
type Place = { path: string[]; owners: Owner[] };

/** What the server fills in inside lists that have one owner as a whole, so that the owners cannot tell it from an edit. */
const DEFAULTED =
  /^(apiGroup|apiVersion|creationTimestamp|defaultMode|divisor|group|kind|matches|protocol|scope|status|type|volumeMode|weight)$/;

function isBlank(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isFields(value) ? Object.values(value).every(isBlank) : !value;
}

/** Whether the live value is what the server would store for the wanted one. */
function isStoredAs(wanted: unknown, live: unknown, isAmount = false): boolean {
  if (wanted === null || (live ?? undefined) === undefined) return isBlank(wanted);
  if (Array.isArray(wanted))
    return (
      Array.isArray(live) &&
      wanted.length === live.length &&
      wanted.every((item, index) => isStoredAs(item, live[index]))
    );
  if (isFields(wanted))
    return (
      isFields(live) &&
      Object.keys(live).every((key) => key in wanted || DEFAULTED.test(key) || isBlank(live[key])) &&
      Object.entries(wanted).every(([key, child]) => isStoredAs(child, live[key], isAmount || holdsAmounts(key)))
    );
  if (wanted === live || !isAmount) return wanted === live;
  const [one, other] = [wanted, live].map(String).map(parseQuantity);
  return one === other;
}

function holdsAmounts(key: string): boolean {
  return /^(f:)?(requests|limits|hard|capacity|sizeLimit)$/.test(key);
}

function inside({ path, owners }: Place, key: string): Place {
  return {
    path: [...path, key],
    owners: owners.flatMap(({ entry, set }) => {
      const child = childIn(set, key);
      return child ? [{ entry, set: child }] : [];
    }),
  };
}

/** Keys that another tool applied as a Secret's `stringData` are stored in `data`. */
function ownersOf(live: KubeObject): Owner[] {
  return (live.metadata.managedFields ?? [])
    .filter(({ subresource }) => subresource !== "status")
    .map((entry) => {
      const keys = isKind(live, "Secret") ? childIn(setOf(entry), "f:stringData") : undefined;
      return { entry, set: keys ? union(setOf(entry), { "f:data": keys }) : setOf(entry) };
    });
}

/** The fields that have drifted, and the manifest with their live values. `content` is the live object without its status. */
export function compareFields(
  manifest: KubeObject,
  live: KubeObject,
  content: KubeObject,
  { wasApplied, isDrift }: Comparing,
): { fields: DriftedField[]; drifted: KubeObject } {
  const fields: DriftedField[] = [];
  const othersAt = ({ owners }: Place): Owner[] => owners.filter(({ entry }) => !isOurApply(entry));
  const isOurs = (place: Place): boolean => othersAt(place).length < place.owners.length;

  /** Notes a difference if it is drift, and gives the value to show. */
  function differs(place: Place, wanted: unknown, actual: unknown): unknown {
    const change = wanted === undefined ? "added" : actual === undefined ? "removed" : "changed";
    const owner = actual === undefined ? undefined : (othersAt(place)[0] ?? place.owners[0])?.entry;
    if (!isDrift({ path: place.path, change, owner })) return wanted;
    const { manager, time } = owner ?? {};
    fields.push({ path: pathText(place.path), change, ...(manager && { manager }), ...(time && { time }) });
    return actual;
  }

  function compareWhole(place: Place, wanted: unknown, actual: unknown): unknown {
    const isAsApplied = wasApplied && isOurs(place) && othersAt(place).length === 0;
    return isAsApplied || isStoredAs(wanted, actual, place.path.some(holdsAmounts))
      ? wanted
      : differs(place, wanted, actual);
  }

  function compareItems(
    place: Place,
    wanted: readonly unknown[],
    actual: readonly unknown[],
    keys: string[],
  ): unknown[] {
    const kept = wanted.flatMap((item, index) => {
      const key = keys.find((one) => isItem(one, item));
      const name = textAt(item, "name");
      const twin = actual.find((other) =>
        key ? isItem(key, other) : name === undefined ? isStoredAs(item, other) : at(other, "name") === name,
      );
      const here = inside(place, key ?? (name === undefined ? `v:${index}` : `k:${JSON.stringify({ name })}`));
      return [
        twin === undefined && !(wasApplied && isOurs(here)) ? differs(here, item, twin) : compare(here, item, twin),
      ];
    });
    const added = actual.map((item) => {
      const key = keys.find((one) => isItem(one, item));
      if (!key || wanted.some((other) => isItem(key, other))) return undefined;
      const here = inside(place, key);
      return wasApplied && isOurs(here) ? undefined : differs(here, undefined, item);
    });
    return [...kept, ...added].filter((item) => item !== undefined);
  }

  function compare(place: Place, wanted: unknown, actual: unknown): unknown {
    const { owners } = place;
    if (wanted === undefined && (owners.length === 0 || actual === undefined)) return undefined;
    const hasParts = owners.some(({ set }) => !isEmpty(set));
    const keys = owners.flatMap(({ set }) => itemKeysOf(set));
    if (keys.length > 0 && Array.isArray(wanted ?? [])) {
      const items = compareItems(place, (wanted ?? []) as unknown[], Array.isArray(actual) ? actual : [], keys);
      return items.length > 0 || wanted ? items : undefined;
    }
    // A mapping with owners and no owned parts is owned as a whole, as a selector is.
    if (isFields(wanted ?? actual) && isFields(actual ?? {}) && (hasParts || owners.length === 0 || !actual)) {
      if (!actual && wasApplied && isOurs(place) && !hasParts && place.path.length > 1) return wanted;
      const names = Object.keys({ ...fieldsAt(wanted), ...fieldsAt(actual) });
      const entries = names
        .map((name) => [name, compare(inside(place, `f:${name}`), at(wanted, name), at(actual, name))] as const)
        .filter(([, value]) => value !== undefined);
      return entries.length > 0 || wanted ? Object.fromEntries(entries) : undefined;
    }
    if (wanted !== undefined) return compareWhole(place, wanted, actual);
    return (isBlank(actual) && typeof actual === "object") || (wasApplied && isOurs(place))
      ? undefined
      : differs(place, undefined, actual);
  }

  const drifted = compare({ path: [], owners: ownersOf(live) }, manifest, content) as KubeObject;
  return { fields, drifted };
}
