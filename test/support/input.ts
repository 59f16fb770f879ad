// For tests of the loader, which need no cluster.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { onTestFinished } from "vitest";
import { type InputOptions, type LoadContext, type Loaded, loadManifests } from "../../src/sources/load.ts";

/** Loads text as stdin. */
export function loadText(text: string | Buffer, options: InputOptions = {}, context?: LoadContext): Promise<Loaded> {
  return loadManifests({ files: ["-"], stdin: Readable.from([text]), ...options }, context);
}

/** A temporary folder with these files, removed when the test ends. */
export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), "tiderun-input-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Three lines, and then `rest`. */
export function yamlOf(kind: string, name: string, rest = "", apiVersion = "v1"): string {
  return `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: ${name}}\n${rest}`;
}

const FRAGMENTS = [
  ..."\n\n\n  \t\r:-#?,[]{}&*!|>'\"%@`\\~=._+019aeExob\u0085\u00A0\u2028\uFEFF\u001B\u007Fé".split(""),
  "😀",
  ..."yes No on y null true .inf --- ... << 0x 0o 2024-01-31 12:30 __proto__".split(" "),
  ": ",
  "- ",
  " #",
];

/** Text that is dense in YAML's syntax. */
export const trickyText = fc.string({ unit: fc.constantFrom(...FRAGMENTS), maxLength: 6 });

export const trickyValue = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(trickyText, trickyText, fc.string({ unit: "binary" }), fc.boolean(), fc.integer()),
    fc.double({ min: -1e9, max: 1e9, noNaN: true }).map((number) => number + 0),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n }),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.array(fc.tuple(trickyText, tie("value")), { maxLength: 4 }).map((entries) => Object.fromEntries(entries)),
  ),
})).value;
