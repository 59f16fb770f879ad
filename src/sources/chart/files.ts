// Reads a chart's files of values.
import { statSync } from "node:fs";
import { Refusal } from "../../model/problem.ts";
import { isEncrypted } from "../ciphertext.ts";
import type { Loading } from "../loading.ts";
import { readDocuments, readFileDocuments, readTextOf, STDIN } from "../read.ts";
import type { Document } from "../yaml.ts";
import { leavesOf } from "./values.ts";

/** A failed command leaves no values, and the chart would then be deployed with its defaults. */
function checkNotEmpty(path: string, source: string, { report }: Loading): void {
  const stats = path === STDIN ? undefined : statSync(path);
  if (!stats?.isFile()) {
    const hint = "Check the command that should have printed them. For no values, have it print {}.";
    throw new Refusal({ code: "unreadable-input", source, message: "There are no values in the input", hint });
  }
  if (stats.size > 0) return;
  const hint = "If that is meant, write {} or a comment in it.";
  report.warnings.push({ code: "ignored-input", source, message: "The file of values is empty", hint });
}

function check({ value, source }: Document, { report }: Loading): void {
  if (isEncrypted(value)) {
    const message = "The values are encrypted with SOPS, and only a file on disk can be decrypted";
    throw new Refusal({ code: "not-decrypted", source, message, hint: "Name the file itself, in place of a pipe." });
  }
  if (!leavesOf(value).some((leaf) => typeof leaf === "string" && /^[\w.-]+:\u00A0/.test(leaf))) return;
  const message = "A key is read as text, because a no-break space follows its colon";
  report.warnings.push({ code: "ignored-input", source, message, hint: "Replace it with an ordinary space." });
}

export async function readValueFiles(paths: readonly string[], loading: Loading): Promise<Document[]> {
  const documents: Document[] = [];
  for (const path of paths) {
    const earlier = loading.report.problems.length;
    const own =
      path === STDIN
        ? await readDocuments(await readTextOf(path, loading), "stdin", loading)
        : await readFileDocuments(path, loading);
    if (own.length === 0 && loading.report.problems.length === earlier)
      checkNotEmpty(path, path === STDIN ? "stdin" : path, loading);
    for (const document of own) check(document, loading);
    documents.push(...own);
  }
  return documents;
}
