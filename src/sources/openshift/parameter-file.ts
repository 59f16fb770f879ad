import { Refusal } from "../../model/problem.ts";

const BLANK = /[ \t]*(?:#[^\n]*)?\n/y;
const NAME = /[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*/y;
const VALUE = /"([^"\\]*(?:\\[^][^"\\]*)*)"|'([^']*)'|(?!["'])([^\n]*)/y;
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", '"': '"', "\\": "\\", $: "$" };

/** `NAME=VALUE` lines, as in a .env file. Throws a Refusal that gives a bad line's number, and none of its text. */
export function parseParameterFile(content: string, name: string): Map<string, string> {
  const text = `${content.replaceAll(/\r\n?/g, "\n")}\n`;
  const values = new Map<string, string>();
  let position = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = position;
    const match = pattern.exec(text);
    if (match) position = pattern.lastIndex;
    return match;
  };
  while (position < text.length) {
    if (take(BLANK)) continue;
    const start = position;
    const [key, value] = [take(NAME)?.[1], take(VALUE)];
    if (key === undefined || !value || !take(BLANK)) {
      const source = `${name}:${text.slice(0, start).split("\n").length}`;
      throw new Refusal({
        code: "syntax-error",
        source,
        message: "The line is not NAME=VALUE, or a quote is not closed",
      });
    }
    const [, double, single, bare = ""] = value;
    const unescaped = double?.replaceAll(/\\(.)/g, (escape, character: string) => ESCAPES[character] ?? escape);
    values.set(key, unescaped ?? single ?? bare.replace(/[ \t]#.*/s, "").trimEnd());
  }
  return values;
}
