import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, type BuildOptions, type Metafile, type Plugin } from "esbuild";

export const ROOT = join(import.meta.dirname, "..");

/** Bundled CommonJS packages `require` Node's own modules. */
const AS_MODULE: BuildOptions = {
  format: "esm",
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
};

const PROGRAM = "program.cjs";

/** `--help` and `--version` are answered without reading the program. */
const programApart: Plugin = {
  name: "program-apart",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/program\.ts$/ }, () => ({ path: `./${PROGRAM}`, external: true })),
};

/** One file loads faster than many small ones. What the source loads with `import()` still runs only when asked for. */
async function bundle(entry: string, outfile: string, options: BuildOptions): Promise<Metafile> {
  const { metafile } = await build({
    ...options,
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: "node",
    target: "node20.19",
    // Names stay, so that the stack trace in a bug report can be read.
    minifySyntax: true,
    legalComments: "none",
    metafile: true,
    logLevel: "warning",
  });
  return metafile;
}

export function bundleLibrary(outdir: string): Promise<Metafile> {
  return bundle("src/index.ts", join(outdir, "index.js"), AS_MODULE);
}

/** The program is CommonJS and is loaded by `require`, so that a command loads only those of Node's modules that it uses. */
export async function bundleProgram(outdir: string): Promise<Metafile> {
  const launcher = { ...AS_MODULE, plugins: [programApart], supported: { "dynamic-import": false } };
  await bundle("src/cli/main.ts", join(outdir, "cli.js"), launcher);
  return bundle("src/cli/program.ts", join(outdir, PROGRAM), { format: "cjs" });
}

/** Builds the command line in a temporary folder, so that runs side by side do not share dist/. Returns its path. */
export async function bundleCli(scratch: string): Promise<string> {
  writeFileSync(join(scratch, "package.json"), JSON.stringify({ type: "module" }));
  await bundleProgram(scratch);
  return join(scratch, "cli.js");
}
