import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../scripts/bundle.ts";
import { generate, GENERATED } from "../scripts/generate/files.ts";

test.for(GENERATED)("%s agrees with the code", { timeout: 300_000 }, async (path) => {
  expect(readFileSync(join(ROOT, path), "utf8"), "Run `npm run generate`").toBe(await generate(path));
});
