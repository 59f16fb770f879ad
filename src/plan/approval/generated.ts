// Texts that are made anew in every run, so that no plan can be bound to them.
import { isKind } from "../../model/kinds.ts";
import { VERSION_OF } from "../../model/marks.ts";
import { groupKindOf, type KubeObject } from "../../model/object.ts";
import { SHORTEST } from "../../model/secret-values.ts";
import { at, fieldsAt, groupBy, isFields } from "../../util/data.ts";
import type { Change } from "../types.ts";

/** Each generated text, with what stands for it in a digest. */
export type StandIns = ReadonlyMap<string, string>;

export const ANY = "*";

/** A function that puts the stand-ins into a text. A very short one counts only as the whole text. */
export function replacerFor(standIns: StandIns): (text: string) => string {
  const longestFirst = [...standIns]
    .filter(([generated]) => generated.length >= SHORTEST)
    .toSorted(([a], [b]) => b.length - a.length);
  return (text) =>
    standIns.get(text) ??
    longestFirst.reduce((result, [generated, standIn]) => result.replaceAll(generated, () => standIn), text);
}

/** A value of a Secret's `data` as text. One that is not text stays in base64. */
export function decoded(base64: string): string {
  const bytes = Buffer.from(base64, "base64");
  const text = bytes.toString();
  return Buffer.from(text).equals(bytes) ? text : base64;
}

function asPlainText(object: KubeObject): KubeObject {
  if (!isKind(object, "Secret")) return object;
  const data = Object.entries(fieldsAt(object, "data")).map(([key, value]) => [key, decoded(String(value))]);
  return { ...object, data: Object.fromEntries(data) };
}

/** The texts of `one` that `other` has differently. Of a file in a ConfigMap, those are only the lines that differ. */
function textsThatDiffer(one: unknown, other: unknown): string[] {
  if (Array.isArray(one) && Array.isArray(other))
    return one.length === other.length ? one.flatMap((item, index) => textsThatDiffer(item, other[index])) : [];
  if (isFields(one)) return Object.entries(one).flatMap(([key, child]) => textsThatDiffer(child, at(other, key)));
  if (typeof one !== "string" || typeof other !== "string" || one === other) return [];
  const [lines, otherLines] = [one.split("\n"), other.split("\n")];
  // Each line of a key or a certificate differs, but how many there are may be left to chance.
  if (lines.length !== otherLines.length || one.startsWith("-----BEGIN ")) return [one];
  return lines.filter((line, index) => line !== otherLines[index]);
}

const withAnySuffix = (name: string): string => name.replace(/[^-]*$/, ANY);

/**
 * What differs between two renderings of one input, such as a chart's `randAlphaNum`. An object with a random name is
 * matched by all but the last word of it.
 */
export function randomBetween(first: readonly KubeObject[], second: readonly KubeObject[]): StandIns {
  const placeOf = (object: KubeObject, name = object.metadata.name || object.metadata.generateName): string =>
    [groupKindOf(object), object.metadata.namespace, name].join("/");
  const [inFirst, inSecond] = [first, second].map((objects) => new Set(objects.map((one) => placeOf(one))));
  const matchOf = (object: KubeObject): string =>
    inFirst?.has(placeOf(object)) && inSecond?.has(placeOf(object))
      ? placeOf(object)
      : placeOf(object, withAnySuffix(object.metadata.name));
  const others = groupBy(second, matchOf);
  const pairs = [...groupBy(first, matchOf)].flatMap(([match, [one, ...more]]) => {
    const [other, ...moreOthers] = others.get(match) ?? [];
    return one && other && more.length + moreOthers.length === 0 ? [{ one, other }] : [];
  });
  const texts = pairs.flatMap(({ one, other }) => textsThatDiffer(asPlainText(one), asPlainText(other)));
  const names = pairs.flatMap(({ one, other }) => (one.metadata.name === other.metadata.name ? [] : one.metadata.name));
  return new Map([
    ...texts.filter(Boolean).map((text) => [text, ANY] as const),
    ...names.map((name) => [name, withAnySuffix(name)] as const),
  ]);
}

/** The parts of new objects' names that tiderun chose: the end of a `generateName`, and a version. */
export function chosenNames(changes: readonly Change[]): StandIns {
  return new Map(
    changes.flatMap(({ live, object: { metadata } }): [string, string][] => {
      if (live) return [];
      const { name, generateName, annotations } = metadata;
      if (generateName && name.slice(0, -5) === generateName.slice(0, 58)) return [[name, generateName + ANY]];
      const version = annotations?.[VERSION_OF] && /-([\da-f]{8})$/.exec(name)?.[1];
      return version ? [[version, ANY]] : [];
    }),
  );
}

/** A word of a name that may be a hash of the object's contents, as kustomize adds. It would let a guess be tested. */
const HASH = /(?<=[-.])([\da-f]{6,}|[24-9bcdfghkmt]{10})\b/g;

export function withoutHashes(name: string): string {
  return name.replaceAll(HASH, ANY);
}
