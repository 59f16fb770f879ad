// Decrypts a file with the `sops` on PATH. The plain text exists only in a pipe and in memory.
import { stat } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { Refusal } from "../model/problem.ts";
import { type EncryptedValue, isShort } from "../model/secret-values.ts";
import { at, isFields, textAt } from "../util/data.ts";
import { toJson } from "../util/json.ts";
import { execProgram } from "./program.ts";
import { looksLikeJson } from "./split.ts";
import { decodeText } from "./text.ts";
import type { Document } from "./yaml.ts";

const LONGEST_CAUSE = 600;

/** What sops said, on one line and without its closing advice. */
function causeOf(stderr: string): string {
  const said = stderr
    .replace(/Recovery failed because[^]*/, "")
    // A mismatch quotes two hashes of the plain text, against which a guess could be tested.
    .replace(/(?<=MAC mismatch)[^]*/, "")
    .replaceAll(/^\s*(- )?\| /gm, "")
    .replaceAll(/\s+/g, " ")
    .trim();
  return said.length > LONGEST_CAUSE ? `${said.slice(0, LONGEST_CAUSE)}…` : said || "it gave no reason";
}

function hintFor(stderr: string): string {
  if (/data key/i.test(stderr))
    return "Give sops one of the file's keys, as with SOPS_AGE_KEY_FILE, or your cloud's credentials.";
  return "The file may have been changed without sops. Restore it, and edit it with `sops edit`.";
}

/** The format in which sops stored the file. One that it took for binary is JSON with its whole text under `data`. */
function formatOf(text: string, { value }: Document): string {
  if (!looksLikeJson(text)) return "yaml";
  return isFields(value) && Object.keys(value).length === 2 && textAt(value, "data") ? "binary" : "json";
}

async function runSops(path: string, format: string, signal?: AbortSignal): Promise<string> {
  const source = path;
  if (!(await stat(path)).isFile()) {
    const message = "It is encrypted with SOPS, and only a file on disk can be decrypted";
    throw new Refusal({ code: "not-decrypted", source, message, hint: "Name the file itself, in place of a pipe." });
  }
  const command = ["sops", "--decrypt", "--input-type", format, "--output-type", format, resolve(path)] as const;
  const finished = await execProgram(command, { name: path, signal });
  if (finished?.succeeded) return decodeText(finished.stdout, path);
  if (!finished) {
    const message = "The file is encrypted with SOPS, and sops is not on PATH";
    throw new Refusal({ code: "missing-program", source, message, hint: "Install sops." });
  }
  const message = `sops could not decrypt it: ${causeOf(finished.stderr)}`;
  throw new Refusal({ code: "not-decrypted", source, message, hint: hintFor(finished.stderr) });
}

/** The fields that say which object a manifest is. They appear in every line about it, so they cannot be hidden. */
const IDENTITY = /^(apiVersion|kind|metadata\.(name|namespace))$/;

/** The values of a decrypted document that the encrypted one does not show. */
export function encryptedValuesOf(plain: unknown, stored: unknown, file: string): EncryptedValue[] {
  const [kind, name] = [textAt(plain, "kind"), textAt(plain, "metadata", "name")];
  const isManifest = Boolean(kind && name && at(plain, "apiVersion"));
  const objects = isManifest ? { objects: [`${kind}/${name}`] } : {};
  const visit = (value: unknown, shown: unknown, path: readonly string[]): EncryptedValue[] => {
    if (isFields(value))
      return Object.entries(value).flatMap(([key, child]) => visit(child, at(shown, key), [...path, key]));
    if (Array.isArray(value))
      return value.flatMap((item, index) => visit(item, Array.isArray(shown) ? shown[index] : undefined, path));
    const field = path.join(".");
    if (value === shown || value === null || value === "" || (isManifest && IDENTITY.test(field))) return [];
    const text = typeof value === "string" ? value : toJson(value);
    return [{ value: text, source: `${basename(file)} ${field}`, ...(isShort(text) && objects) }];
  };
  return visit(plain, stored, []);
}

/** Decrypts the file that has this text and these documents. `parse` reads the plain text. */
export async function decrypt(
  { path, text, documents: stored }: { path: string; text: string; documents: readonly Document[] },
  parse: (text: string) => Document[],
  signal?: AbortSignal,
): Promise<{ documents: Document[]; encrypted: EncryptedValue[] }> {
  const format = stored[0] ? formatOf(text, stored[0]) : "yaml";
  const plain = parse(await runSops(path, format, signal));
  // A document of nothing but comments is empty once decrypted.
  const twins = stored.filter(({ value }) => isFields(value) && Object.keys(value).length > 1);
  const twinOf = (index: number): Document | undefined =>
    format !== "binary" && twins.length === plain.length ? twins[index] : undefined;
  return {
    // A problem points to the line of the file on disk.
    documents: plain.map(({ value }, index) => ({ value, source: twinOf(index)?.source ?? `${path}:1` })),
    encrypted: plain.flatMap(({ value }, index) => encryptedValuesOf(value, twinOf(index)?.value, path)),
  };
}
