import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, type BuildOptions, type Metafile, type Plugin } from "esbuild";

export const ROOT = join(import.meta.dirname, "..");

/** Gives a bundle `require`, with which bundled CommonJS packages load Node's own modules. */
const REQUIRE = 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);';

/** Keeps the program out of the entry point's file, which must turn on Node's compile cache before loading it. */
const programApart: Plugin = {
  name: "program-apart",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/program\.ts$/ }, () => ({ path: "./program.js", external: true })),
};

/** One file loads faster than many small ones. What the source loads with `import()` still runs only when asked for. */
async function bundle(entry: string, outfile: string, options: BuildOptions = {}): Promise<Metafile> {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outfile,
    bundle: true,
    format: "esm",
    banner: { js: REQUIRE },
    platform: "node",
    target: "node20.19",
    // Names stay, so that the stack trace in a bug report can be read.
    minifySyntax: true,
    legalComments: "none",
    metafile: true,
    logLevel: "warning",
    ...options,
  });
  return metafile;
}

export function bundleLibrary(outdir: string): Promise<Metafile> {
  return bundle("src/index.ts", join(outdir, "index.js"));
}

export async function bundleProgram(outdir: string): Promise<Metafile> {
  await bundle("src/cli/main.ts", join(outdir, "cli.js"), { banner: {}, plugins: [programApart] });
  return bundle("src/cli/program.ts", join(outdir, "program.js"));
}

/** Builds the command line in a temporary folder, so that runs side by side do not share dist/. Returns its path. */
export async function bundleCli(scratch: string): Promise<string> {
  writeFileSync(join(scratch, "package.json"), JSON.stringify({ type: "module" }));
  await bundleProgram(scratch);
  return join(scratch, "cli.js");
}
