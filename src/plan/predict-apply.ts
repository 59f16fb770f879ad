// A dry run cannot see a takeover that is not stored yet. So we work out the apply's result, and dry-run that.
import type { KubeObject } from "../model/object.ts";
import { at, isFields } from "../util/data.ts";
import { childIn, type FieldSet, isEmpty, isItem, itemKeysOf, setOf, union } from "./field-set.ts";
import { isOurApply } from "./managers.ts";
import { type FieldTakeover } from "./takeover.ts";

type Owners = { ours?: FieldSet; others?: FieldSet };

function ownersOf({ ours, others }: Owners, key: string): Owners {
  return { ours: childIn(ours, key), others: childIn(others, key) };
}

/** What is left of a live value that the manifest does not mention. */
function leftOf(live: unknown, owners: Owners): unknown {
  if (!owners.ours) return live;
  if (!owners.others) return undefined;
  if (isEmpty(owners.ours) || isEmpty(owners.others)) return live;
  return merged(live, Array.isArray(live) ? [] : {}, owners);
}

function merged(live: unknown, wanted: unknown, owners: Owners): unknown {
  if (wanted === undefined) return leftOf(live, owners);
  if (Array.isArray(wanted) && Array.isArray(live)) {
    const keys = [...new Set([...itemKeysOf(owners.ours ?? {}), ...itemKeysOf(owners.others ?? {})])];
    if (keys.length === 0) return wanted;
    const keyFor = (item: unknown): string | undefined => keys.find((key) => isItem(key, item));
    const updated = wanted.map((item: unknown) => {
      const key = keyFor(item);
      return key === undefined
        ? item
        : merged(
            live.find((other) => isItem(key, other)),
            item,
            ownersOf(owners, key),
          );
    });
    const kept = live.flatMap((item: unknown) => {
      const key = keyFor(item);
      if (key === undefined) return wanted.some((other) => at(other, "name") === at(item, "name")) ? [] : [item];
      return wanted.some((other) => isItem(key, other)) ? [] : [leftOf(item, ownersOf(owners, key))];
    });
    return [...updated, ...kept].filter((item) => item !== undefined);
  }
  const isAtomic = [owners.ours, owners.others].some((set) => set && isEmpty(set));
  if (!isFields(wanted) || !isFields(live) || isAtomic) return wanted;
  const keys = [...new Set([...Object.keys(live), ...Object.keys(wanted)])];
  return Object.fromEntries(
    keys
      .map((key) => [key, merged(live[key], wanted[key], ownersOf(owners, `f:${key}`))])
      .filter(([, value]) => value !== undefined),
  );
}

/** A JSON Patch that gives what applying `body` will give once the takeover is stored. */
export function projectionPatch(live: KubeObject, body: KubeObject, { managedFields }: FieldTakeover): unknown[] {
  const sets = (ours: boolean): FieldSet =>
    union({ ".": {} }, ...managedFields.filter((entry) => isOurApply(entry) === ours).map(setOf));
  const owners = { ours: sets(true), others: sets(false) };
  const metadata = merged(live.metadata, body.metadata, ownersOf(owners, "f:metadata"));
  const result = merged(live, body, owners);
  const operation = (path: string, before: unknown, value: unknown): unknown[] => {
    if (value !== undefined) return [{ op: "add", path, value }];
    return before === undefined ? [] : [{ op: "remove", path }];
  };
  const fields = Object.keys({ ...live, ...body }).filter(
    (key) => !["apiVersion", "kind", "metadata", "status"].includes(key),
  );
  return [
    ...fields.flatMap((key) =>
      operation(`/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`, live[key], at(result, key)),
    ),
    ...["labels", "annotations", "finalizers", "ownerReferences"].flatMap((key) =>
      operation(`/metadata/${key}`, at(live.metadata, key), at(metadata, key)),
    ),
  ];
}
