// Checks data against a subset of JSON Schema, so that one definition serves both our messages and users' editors.
// No message repeats a value, since any may be a credential.
import { type Fields, isFields } from "./data.ts";
import { nearestWord } from "./nearest.ts";

type JsonType = "object" | "array" | "string" | "number" | "integer" | "boolean";

/** Every keyword but `expected` means what it does in JSON Schema, draft 7. */
export type Shape = {
  type: JsonType | readonly JsonType[];
  description?: string;
  /** The valid values in words, where the type alone does not say it. */
  expected?: string;
  properties?: Readonly<Record<string, Shape>>;
  /** The shape of the values under other keys. Without it they may be anything. */
  additionalProperties?: false | Shape;
  propertyNames?: Shape;
  required?: readonly string[];
  /** Keys of which exactly one must be there. */
  oneOf?: readonly { required: readonly [string] }[];
  /** For a key, the keys that must be there with it. */
  dependencies?: Readonly<Record<string, readonly string[]>>;
  minProperties?: 1;
  items?: Shape;
  minItems?: 1;
  enum?: readonly string[];
  pattern?: string;
  minimum?: number;
  maximum?: number;
};

export type Path = readonly (string | number)[];

/** Something wrong with the value at `path`. `message` names the path too. */
export type Mistake = { path: Path; message: string; hint?: string };

/** A path as `checks[0].http.port`. */
export function pathText(path: Path): string {
  const parts = path.map((part) =>
    typeof part === "string" && /^[\w-]+$/.test(part) ? `.${part}` : `[${JSON.stringify(part)}]`,
  );
  return parts.join("").replace(/^\./, "") || "the top level";
}

export function mistakeAt(path: Path, complaint: string, hint?: string): Mistake {
  return { path, message: `${pathText(path)} ${complaint}`, ...(hint && { hint }) };
}

export function textShape(description: string): Shape {
  return { type: "string", description, pattern: String.raw`\S`, expected: "text that is not blank" };
}

/** A mapping that has no keys but these. */
export function mappingShape(properties: Record<string, Shape>, more: Partial<Shape> = {}): Shape {
  return { type: "object", ...more, properties, additionalProperties: false };
}

export function oneKeyOf(...keys: readonly string[]): Shape["oneOf"] {
  return keys.map((key) => ({ required: [key] }));
}

const TYPES: Record<JsonType, { words: string; test: (value: unknown) => boolean }> = {
  object: { words: "a mapping of keys to values", test: isFields },
  array: { words: "a list", test: Array.isArray },
  string: { words: "text", test: (value) => typeof value === "string" },
  number: { words: "a number", test: Number.isFinite },
  integer: { words: "a whole number", test: Number.isInteger },
  boolean: { words: "true or false", test: (value) => typeof value === "boolean" },
};

function fits(value: unknown, shape: Shape): boolean {
  if (![shape.type].flat().some((type) => TYPES[type].test(value))) return false;
  if (typeof value === "number") return value >= (shape.minimum ?? -Infinity) && value <= (shape.maximum ?? Infinity);
  if (typeof value !== "string") return true;
  return (shape.enum?.includes(value) ?? true) && new RegExp(shape.pattern ?? "", "u").test(value);
}

function expectedOf({ expected, type, enum: choices }: Shape): string {
  return expected ?? (choices ?? [type].flat().map((one) => TYPES[one].words)).join(" or ");
}

function wrongValue(value: unknown, shape: Shape, path: Path): Mistake {
  if (value === null) return mistakeAt(path, `has no value, and must be ${expectedOf(shape)}`);
  const needsQuotes = shape.type === "string" && typeof value !== "string" && typeof value !== "object";
  const listHint = shape.type === "array" ? "Put it in [brackets], or start each item with a hyphen." : undefined;
  return mistakeAt(path, `must be ${expectedOf(shape)}`, needsQuotes ? "Put the value in quotes." : listHint);
}

/** The mistake of a name that is not one of `valid`. */
export function unknownName(path: Path, complaint: string, name: string, valid: readonly string[]): Mistake {
  const nearest = nearestWord(name, valid);
  return mistakeAt(path, complaint, nearest ? `Did you mean ${nearest}?` : `It can be one of: ${valid.join(", ")}.`);
}

/** The mistakes in which keys a mapping has. */
function keyMistakes(keys: readonly string[], shape: Shape, path: Path): Mistake[] {
  const valid = Object.keys(shape.properties ?? {});
  const unknown = shape.additionalProperties === false ? keys.filter((key) => !valid.includes(key)) : [];
  // A misspelt key would otherwise be reported a second time, as missing.
  if (unknown.length > 0) return unknown.map((key) => unknownName([...path, key], "is not a known key", key, valid));

  const lacking = (needed: readonly string[] = []): string[] => needed.filter((key) => !keys.includes(key));
  const missing = lacking(shape.required).map((key) => mistakeAt(path, `needs the key ${key}`));
  const choices = shape.oneOf?.map(({ required: [key] }) => key) ?? [];
  const chosen = keys.filter((key) => choices.includes(key));
  if (chosen.length > 1) return [...missing, mistakeAt(path, `has ${chosen.join(" and ")}, and can have only one`)];
  if (choices.length > 0 && chosen.length === 0)
    return [...missing, mistakeAt(path, `needs one of the keys ${choices.join(", ")}`)];
  if (shape.minProperties && keys.length === 0) return [mistakeAt(path, "is empty")];
  const alone = Object.entries(shape.dependencies ?? {}).flatMap(([key, needed]) =>
    keys.includes(key) ? lacking(needed).map((other) => mistakeAt([...path, key], `goes only with ${other}`)) : [],
  );
  return [...missing, ...alone];
}

function mappingMistakes(mapping: Fields, shape: Shape, path: Path): Mistake[] {
  const { properties = {}, additionalProperties, propertyNames } = shape;
  const keys = Object.keys(mapping).filter((key) => mapping[key] !== undefined);
  const within = keys.flatMap((key) => {
    if (propertyNames && !fits(key, propertyNames))
      return [mistakeAt([...path, key], `must have a name of ${expectedOf(propertyNames)}`)];
    const own = Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
    return own ? mistakesIn(mapping[key], own, [...path, key]) : [];
  });
  return [...keyMistakes(keys, shape, path), ...within];
}

export function mistakesIn(value: unknown, shape: Shape, path: Path = []): Mistake[] {
  if (!fits(value, shape)) return [wrongValue(value, shape, path)];
  if (isFields(value)) return mappingMistakes(value, shape, path);
  const { items, minItems } = shape;
  if (!Array.isArray(value) || !items) return [];
  if (minItems && value.length === 0) return [mistakeAt(path, "is empty")];
  return value.flatMap((item, index) => mistakesIn(item, items, [...path, index]));
}
