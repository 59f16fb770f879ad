import { extname } from "node:path";
import { Refusal } from "../../model/problem.ts";
import { readText } from "../text.ts";

/**
 * One source of ERB variables. Ruby parses the text, so that `1.0` stays a float and YAML means what it means to krane.
 */
export type Binding = { source: string; format: "json" | "yaml"; text: string };

const FORMATS = new Map<string, Binding["format"]>([
  [".json", "json"],
  [".yaml", "yaml"],
  [".yml", "yaml"],
]);

/** One line of CSV whose fields are `key=value`. A bare key is nil. Undefined when it is not that. */
export function parsePairs(text: string): Record<string, string | null> | undefined {
  const field = /(?:"([^"]*(?:""[^"]*)*)"|([^",]*))(?:,|$)/y;
  const pairs: [string, string | null][] = [];
  while (field.lastIndex < text.length) {
    const match = field.exec(text);
    const pair = match?.[1]?.replaceAll('""', '"') ?? match?.[2];
    if (!pair || pair.startsWith("=")) return undefined;
    const equals = pair.indexOf("=");
    pairs.push(equals < 0 ? [pair, null] : [pair.slice(0, equals), pair.slice(equals + 1)]);
  }
  return Object.fromEntries(pairs);
}

/** Reads one `--bindings` item. Errors name it by its position, as its text may be secret. */
export async function readBinding(item: string, index: number, signal?: AbortSignal): Promise<Binding> {
  if (item.startsWith("@")) {
    const source = item.slice(1);
    const format = FORMATS.get(extname(source).toLowerCase());
    if (format) return { source, format, text: await readText(source, signal) };
    throw new Refusal({
      code: "invalid-binding",
      source,
      message: "A file of bindings must end in .json, .yaml or .yml",
    });
  }
  const source = `bindings item ${index + 1}`;
  if (/^\s*[{[]/.test(item)) return { source, format: "json", text: item };
  const pairs = parsePairs(item);
  if (pairs) return { source, format: "json", text: JSON.stringify(pairs) };
  const hint = 'To put a comma in a value, quote the whole pair: "a=1,2",b=3.';
  throw new Refusal({
    code: "invalid-binding",
    source,
    message: "It is not @file, a JSON object or key=value pairs",
    hint,
  });
}
