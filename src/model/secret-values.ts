// The texts that give a Secret's value away.
import { fieldsAt } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { isKind } from "./kinds.ts";
import type { KubeObject } from "./object.ts";

/** `source` names the Secret and the key. */
export type SecretValue = { value: string; source: string };

/**
 * The length of the shortest value that is masked. Shorter ones match ordinary words, and masking those would reveal
 * them.
 */
export const SHORTEST = 4;

/**
 * A value that SOPS had encrypted. `source` names its file and field. One that is too short to look for in any text is
 * masked only in `objects`, each a `Kind/name`, where it is a field's whole value.
 */
export type EncryptedValue = SecretValue & { objects?: string[] };

export function isBoolean(value: string): boolean {
  return value === "true" || value === "false";
}

export function isShort(value: string): boolean {
  return value.trim().length < SHORTEST || isBoolean(value);
}

/** Tells one set of encrypted values from another. The empty set has none. */
export function digestOfEncrypted(values: readonly EncryptedValue[] = []): string | undefined {
  return values.length > 0
    ? digestOf(values.map(({ value, objects }) => digestOf([value, objects])).toSorted())
    : undefined;
}

export function secretValuesOf(object: KubeObject): SecretValue[] {
  if (!isKind(object, "Secret")) return [];
  const valuesIn = (field: string, read: (text: string) => string[]): SecretValue[] =>
    Object.entries(fieldsAt(object, field)).flatMap(([key, text]) =>
      read(String(text)).map((value) => ({ value, source: `Secret/${object.metadata.name} ${key}` })),
    );
  return [
    ...valuesIn("stringData", (text) => [text]),
    ...valuesIn("data", (text) => [text, Buffer.from(text, "base64").toString()]),
  ];
}

/** Each captures a part that a program may print without the rest. Every repeat is bounded, to keep the time linear. */
const PARTS = [
  // The password in `scheme://user:password@host`, which may hold an unescaped `@` or `/`. Some drivers need no scheme.
  /(?:^|\/\/)[^\s:/@]{0,256}:([^\s/]{1,1024})@/gm,
  /\/\/[^\s:/@]{0,256}:([^\s@]{1,1024})@/g,
  // A token in the place of the user.
  /\/\/([^\s:/@]{16,1024})@/g,
  // A setting that is named like a password, in a file, a query or a connection string.
  /(?:pass|pwd|secret|token|key|auth|credential)[\w.-]{0,32}["']?[ \t]{0,8}[=:][ \t]{0,8}(?:"([^"\n]{1,1024})"|'([^'\n]{1,1024})'|([^\s;&,"']{1,1024}))/gi,
  // The whole value of any `key=value` line. A short one is more likely a port or a switch.
  /^[ \t]{0,32}(?:export )?[\w.-]{1,128}[ \t]{0,8}=[ \t]{0,8}(?:"(.{8,4096})"|'(.{8,4096})'|([^\s"'].{7,4096}))/gm,
];

function urlDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The passwords inside a value, as written and as a program would read them. */
export function partsOf(value: string): string[] {
  const parts = PARTS.flatMap((pattern) => [...value.matchAll(pattern)].map((match) => match.slice(1).join("")));
  return [...new Set([...parts, ...parts.map(urlDecoded)])];
}

/** The ways in which a value turns up: whole or by line, quoted by the server, in a URL, or in base64. */
export function spellingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const whole = value.trim();
  if (whole.length < SHORTEST) return [];
  const lines = value.split("\n").map((line) => line.trim());
  const encoded = [
    JSON.stringify(whole).slice(1, -1),
    encodeURIComponent(bytes.toString().trim()),
    bytes.toString("base64"),
  ];
  // Inside a longer text, such as `user:password`, its base64 depends on where in a group of three bytes it starts.
  const core = Buffer.from(whole);
  const embedded = [0, 1, 2]
    .map((skip) => core.subarray(skip, core.length - ((core.length - skip) % 3)).toString("base64"))
    .filter((text) => text.length >= 2 * SHORTEST);
  return [whole, ...lines, ...encoded, ...embedded].filter((spelling) => spelling.length >= SHORTEST);
}
