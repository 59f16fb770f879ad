// A manifest may hold an empty value that something else fills in later, such as a `caBundle`. A deploy leaves that in place.
import { isKind } from "../model/kinds.ts";
import { EDIT_MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { at, isFields } from "../util/data.ts";
import { childIn, type FieldSet, isEmpty, keyOfItem, setOf, union, valueAt } from "./field-set.ts";
import { isByHand, isDeployTool, isOurApply, isPredecessor } from "./managers.ts";

/** `Cg==` is a line break in base64. Older servers refused an empty `caBundle`. */
function isPlaceholder(value: unknown): boolean {
  return value === "" || value === "Cg==";
}

/** For a value that has one owner as a whole, and so can be applied only as a whole. */
function withLiveValues(wanted: unknown, live: unknown): unknown {
  if (isPlaceholder(wanted)) return typeof live === "string" ? live : wanted;
  if (Array.isArray(wanted) && Array.isArray(live) && wanted.length === live.length)
    return wanted.map((item, index) => withLiveValues(item, live[index]));
  if (!isFields(wanted)) return wanted;
  return Object.fromEntries(Object.entries(wanted).map(([key, child]) => [key, withLiveValues(child, at(live, key))]));
}

type Owners = { ours?: FieldSet; controllers?: FieldSet; people?: FieldSet };

/** `isCredential` says that a value which a person filled in stays too, since it may exist nowhere else. */
function withoutFilled(wanted: unknown, live: unknown, owners: Owners, isCredential: boolean): unknown {
  const { ours, controllers, people } = owners;
  if (!controllers && !people) return wanted;
  if (isPlaceholder(wanted)) {
    const isFilled = !ours && (controllers !== undefined || isCredential) && live !== undefined && live !== wanted;
    return isFilled ? undefined : wanted;
  }
  if (controllers && isEmpty(controllers) && isEmpty(ours ?? {})) return withLiveValues(wanted, live);
  const inner = (key: string, child: unknown): unknown =>
    withoutFilled(
      child,
      valueAt(live, [key]),
      { ours: childIn(ours, key), controllers: childIn(controllers, key), people: childIn(people, key) },
      isCredential || key === "f:caBundle",
    );
  if (Array.isArray(wanted)) {
    return wanted.map((item: unknown) => {
      const key = keyOfItem({ ...controllers, ...people }, item);
      return key?.startsWith("k:") ? inner(key, item) : item;
    });
  }
  if (!isFields(wanted)) return wanted;
  const entries = Object.entries(wanted).map(([key, child]) => [key, inner(`f:${key}`, child)]);
  return Object.fromEntries(entries.filter(([, child]) => child !== undefined));
}

/** The manifest without the placeholders that have been filled in. One that takes the place of our own value is applied. */
export function withoutFilledPlaceholders(manifest: KubeObject, live: KubeObject): KubeObject {
  const entries = live.metadata.managedFields ?? [];
  const others = entries.filter(
    ({ manager = "", operation, subresource }) =>
      !subresource &&
      manager !== EDIT_MANAGER &&
      !isDeployTool(manager) &&
      !isPredecessor(manager, operation === "Apply"),
  );
  if (others.length === 0) return manifest;
  const setFor = (chosen: typeof entries): FieldSet => union({ ".": {} }, ...chosen.map(setOf));
  const owners = {
    ours: setFor(entries.filter(isOurApply)),
    controllers: setFor(others.filter(({ manager = "" }) => !isByHand(manager))),
    people: setFor(others.filter(({ manager = "" }) => isByHand(manager))),
  };
  return withoutFilled(manifest, live, owners, isKind(live, "Secret")) as KubeObject;
}
