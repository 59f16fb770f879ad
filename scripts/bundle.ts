import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, type Metafile } from "esbuild";

export const ROOT = join(import.meta.dirname, "..");

/** Bundles entry points, given as output name and source path. What they load with `import()` stays in lazy chunks. */
export async function bundle(outdir: string, entryPoints: Record<string, string>): Promise<Metafile> {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints,
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    // Names stay, so that the stack trace in a bug report can be read.
    minifySyntax: true,
    legalComments: "none",
    metafile: true,
    logLevel: "warning",
    // Bundled CommonJS packages `require` Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  });
  return metafile;
}

/** Builds the command line in a temporary folder, so that runs side by side do not share dist/. Returns its path. */
export async function bundleCli(scratch: string): Promise<string> {
  writeFileSync(join(scratch, "package.json"), JSON.stringify({ type: "module" }));
  await bundle(scratch, { cli: "src/cli/main.ts" });
  return join(scratch, "cli.js");
}
