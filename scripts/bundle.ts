import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { build, type BuildOptions, type Metafile, type Plugin } from "esbuild";
import { bytecodePath, scriptOf } from "../src/cli/bytecode.ts";

export const ROOT = join(import.meta.dirname, "..");

/** Bundled CommonJS packages `require` Node's own modules. */
const AS_MODULE: BuildOptions = {
  format: "esm",
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
};

/** `--help` and `--version` are answered without reading the program. */
const programApart: Plugin = {
  name: "program-apart",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/program\.ts$/ }, () => ({ path: join(ROOT, "src/cli/built-program.ts") })),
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

function precompile(program: string): void {
  // V8 would leave each function until its first call. The flag is put back first, since bytecode records the flags.
  setFlagsFromString("--no-lazy");
  const script = scriptOf(program);
  setFlagsFromString("--lazy");
  writeFileSync(bytecodePath(program), script.createCachedData());
}

export function bundleLibrary(outdir: string): Promise<Metafile> {
  return bundle("src/index.ts", join(outdir, "index.js"), AS_MODULE);
}

/** The program is CommonJS, so that a command loads only those of Node's modules that it uses. */
export async function bundleProgram(outdir: string): Promise<Metafile> {
  await bundle("src/cli/main.ts", join(outdir, "cli.js"), { format: "esm", plugins: [programApart] });
  const program = join(outdir, "program.cjs");
  // A precompiled script cannot `import()`.
  const metafile = await bundle("src/cli/program.ts", program, {
    format: "cjs",
    supported: { "dynamic-import": false },
  });
  precompile(program);
  return metafile;
}

/** Builds the command line in a temporary folder, so that runs side by side do not share dist/. Returns its path. */
export async function bundleCli(scratch: string): Promise<string> {
  writeFileSync(join(scratch, "package.json"), JSON.stringify({ type: "module" }));
  await bundleProgram(scratch);
  return join(scratch, "cli.js");
}
