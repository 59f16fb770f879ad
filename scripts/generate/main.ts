import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../bundle.ts";
import { generate, GENERATED } from "./files.ts";

for (const path of GENERATED) {
  try {
    writeFileSync(join(ROOT, path), await generate(path));
  } catch (error) {
    console.error(`${path}: ${error instanceof Error ? error.message : String(error)}`);
    process.exitCode = 1;
  }
}
