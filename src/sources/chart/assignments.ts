// Reads the syntax of Helm's `--set`. Helm takes it only on its command line, where any user of the machine can read it.
import { misuse, type Refusal } from "../../model/problem.ts";
import { at, type Fields, isFields } from "../../util/data.ts";
import { setField } from "../tree.ts";

/** Helm's own limits. */
const MAX_INDEX = 65_536;
const MAX_DEPTH = 30;

type Path = (string | number)[];

/** A value as Helm types it. An integer is a bigint, which tells it from a number in a file. */
function typed(text: string): unknown {
  const word = text.toLowerCase();
  if (word === "true" || word === "false") return word === "true";
  if (word === "null") return null;
  if (!/^(0|[1-9]\d*|[+-]\d+)$/.test(text)) return text;
  return BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? BigInt(text) : text;
}

function assigned(holder: unknown, [step, ...rest]: Path, value: unknown): unknown {
  if (step === undefined) return value;
  if (typeof step === "string") {
    const fields: Fields = isFields(holder) ? { ...holder } : {};
    setField(fields, step, assigned(at(fields, step), rest, value));
    return fields;
  }
  const list: unknown[] = Array.isArray(holder) ? holder : [];
  return Array.from({ length: Math.max(list.length, step + 1) }, (_, index) =>
    index === step ? assigned(list[index], rest, value) : (list[index] ?? null),
  );
}

/**
 * The values after one flag's assignments, such as `a.b=1,list[0].c=x,d={y,z}`. `flag` names it in an error, which
 * quotes none of it: a mistyped value looks just like a key.
 */
export function withAssignments(values: Fields, text: string, flag: string, asText = false): Fields {
  let position = 0;
  const wrong = (what: string): Refusal =>
    misuse(
      `${flag} ${what}, at character ${position}`,
      String.raw`Write NAME=VALUE. Put \ before a comma in a value, or a dot in a name.`,
    );

  /** The text up to the first of `stops` that has no backslash before it, and that stop. */
  function readUntil(stops: string): [string, string | undefined] {
    let read = "";
    for (let character; (character = text[position]) !== undefined;) {
      position++;
      if (stops.includes(character)) return [read, character];
      read += character === "\\" ? (text[position++] ?? "") : character;
    }
    return [read, undefined];
  }

  function readPath(): Path {
    const path: Path = [];
    for (let stop: string | undefined = "."; stop !== "=";) {
      if (stop === undefined || stop === ",") throw wrong("has a name with no value");
      if (path.length > MAX_DEPTH) throw wrong("is nested too deeply");
      if (stop === "[") {
        const [index, end] = readUntil("]");
        if (!end || !/^\d+$/.test(index) || Number(index) > MAX_INDEX) throw wrong("has a bad list index");
        path.push(Number(index));
      }
      const [name, next] = readUntil("=[,.");
      if (stop === "[" ? name !== "" : name === "") throw wrong(name ? "has text after a list index" : "lacks a name");
      if (name) path.push(name);
      stop = next;
    }
    return path;
  }

  function readValue(): unknown {
    const convert = (word: string): unknown => (asText ? word : typed(word));
    if (text[position] !== "{") return convert(readUntil(",")[0]);
    position++;
    const items: unknown[] = [];
    for (;;) {
      const [item, stop] = readUntil(",}");
      if (!stop) throw wrong("has a list with no closing }");
      items.push(convert(item));
      if (stop === "}") break;
    }
    if (text[position] === ",") position++;
    return items;
  }

  let result = values;
  while (position < text.length) result = assigned(result, readPath(), readValue()) as Fields;
  return result;
}
