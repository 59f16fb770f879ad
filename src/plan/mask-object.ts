// Masks the Secret values that have been copied into an object, so that a diff of it still shows every change.
import { isDeepStrictEqual } from "node:util";
import { isCustom } from "../model/kinds.ts";
import { VERSION_OF } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { createRedactor, encryptedOnly, MASK, type MaskFor, type Redactor } from "../model/redact.ts";
import type { EncryptedValue } from "../model/secret-values.ts";
import { isFields, uniqueBy } from "../util/data.ts";
import { toJson } from "../util/json.ts";

/** Mappings whose keys the user chooses, so that a key such as `name` says nothing about its value. */
const FREE_FORM = /^(data|binaryData|annotations|labels|matchLabels|selector|parameters|volumeAttributes|options)$/;
const NAMING = /^(name|namespace|kind|apiVersion|apiGroup|key|\w+Name)$/;

/** Whether the field at a path holds the name of an object, or of a part of one. */
function isName(object: KubeObject, path: readonly string[]): boolean {
  const [parent = "", field = ""] = ["", ...path].slice(-2);
  if (!NAMING.test(field) || path.some((key) => FREE_FORM.test(key))) return false;
  return !isCustom(object) || /^(|metadata|\w+Refs?)$/.test(parent) || field === "secretName";
}

/** Each mask names its source. Different texts from one source are numbered, so that no two get the same mask. */
function namedMasks(): MaskFor {
  const texts = new Map<string, Map<string, number>>();
  return (text, sources) => {
    const name = sources.join(" + ");
    const numbers = texts.get(name) ?? new Map<string, number>();
    const number = numbers.get(text) ?? numbers.size + 1;
    texts.set(name, numbers.set(text, number));
    return `${MASK}(${name}${number > 1 ? `, value ${number}` : ""})`;
  };
}

/** A function that masks an object's values, and never its keys or names. Use one for both sides of a diff. */
export function objectMasker(redactor: Redactor): (object: KubeObject) => KubeObject {
  const maskFor = namedMasks();
  const short = [...redactor.encrypted.values()].flat().filter(({ objects }) => objects);
  return (object) => {
    const name = `${object.kind}/${object.metadata.annotations?.[VERSION_OF] ?? object.metadata.name}`;
    const whole = new Map(short.filter(({ objects }) => objects?.includes(name)).map((one) => [one.value, one.source]));
    const masked = (value: unknown, path: readonly string[]): unknown => {
      if (Array.isArray(value)) return value.map((item) => masked(item, path));
      if (isFields(value))
        return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, masked(child, [...path, key])]));
      if (value === null || value === undefined || isName(object, path)) return value;
      const plain = typeof value === "string" ? value : toJson(value);
      const source = whole.get(plain);
      if (source !== undefined) return maskFor(plain, [source]);
      const text = typeof value === "boolean" ? plain : redactor.textWith(plain, maskFor);
      return text === plain ? value : text;
    };
    return masked(object, []) as KubeObject;
  };
}

/** Tells whether an object holds a value that SOPS had encrypted. */
export function encryptedTest(redactor: Redactor): (object: KubeObject) => boolean {
  const masked = objectMasker(encryptedOnly(redactor));
  return (object) => redactor.encrypted.size > 0 && !isDeepStrictEqual(masked(object), object);
}

/** Those of the encrypted values that the redactor knows which are in these objects. */
export function encryptedIn(objects: readonly KubeObject[], redactor: Redactor): EncryptedValue[] {
  const holders = objects.filter(encryptedTest(redactor));
  if (holders.length === 0) return [];
  return uniqueBy([...redactor.encrypted.values()].flat(), (one) => toJson([one.value, one.objects])).filter((one) => {
    const alone = createRedactor();
    alone.learnEncrypted([one]);
    return holders.some(encryptedTest(alone));
  });
}
