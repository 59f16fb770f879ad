import { join } from "node:path";
import { format, getFileInfo, resolveConfig } from "prettier";
import { ROOT } from "../bundle.ts";
import { annotationsPage } from "./annotations.ts";
import { codesPage } from "./codes.ts";
import { commandsPage } from "./commands.ts";
import { configSchema } from "./config-schema.ts";
import { contract } from "./contract.ts";
import { limitsPage } from "./limits.ts";
import { outputSchema } from "./schema.ts";

const WRITERS = {
  "schema/output.json": outputSchema,
  "schema/tiderun.json": configSchema,
  "test/contract.txt": contract,
  "docs/reference/commands.md": commandsPage,
  "docs/reference/annotations.md": annotationsPage,
  "docs/reference/codes.md": codesPage,
  "docs/reference/limits.md": limitsPage,
};

export const GENERATED = Object.keys(WRITERS) as (keyof typeof WRITERS)[];

/** What a checked-in file should hold, given the code. */
export async function generate(path: keyof typeof WRITERS): Promise<string> {
  const filepath = join(ROOT, path);
  const text = WRITERS[path]();
  const { inferredParser } = await getFileInfo(filepath);
  return inferredParser ? format(text, { ...(await resolveConfig(filepath)), filepath }) : text;
}
