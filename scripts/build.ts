import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { bundleLibrary, bundleProgram, ROOT } from "./bundle.ts";
import { thirdPartyNotices } from "./notices.ts";

const dist = join(ROOT, "dist");
rmSync(dist, { recursive: true, force: true });

const bundles = await Promise.all([bundleProgram(dist), bundleLibrary(dist)]);
writeFileSync(join(dist, "THIRD-PARTY-NOTICES.txt"), thirdPartyNotices(bundles.flat()));

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [tsc, "--project", join(ROOT, "tsconfig.build.json")], { stdio: "inherit" });
