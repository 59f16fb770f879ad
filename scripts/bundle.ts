import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build, type BuildOptions, type Metafile, type Plugin } from "esbuild";

export const ROOT = join(import.meta.dirname, "..");

/** Gives a bundle `require`, with which bundled CommonJS packages load Node's own modules. */
const REQUIRE = 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);';

/** Keeps the program out of the entry point's file, which must turn on Node's compile cache before loading it. */
const programApart: Plugin = {
  name: "program-apart",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\/program\.ts$/ }, () => ({ path: "./program.cjs", external: true })),
};

/** The large packages that most commands never use. Each has a file of its own, so that start-up does not parse it. */
const RARE_PACKAGES = [
  "@marcbachmann/cel-js",
  "diff",
  "https-proxy-agent",
  "json-p3",
  "log-update",
  "socks-proxy-agent",
  "tweetnacl",
];

const fileOfPackage = (name: string): string => `./packages/${basename(name)}.cjs`;

/** Puts in each rare package's place a module that loads it when one of its exports is first read. */
const packagesApart: Plugin = {
  name: "packages-apart",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^.]/ }, ({ path }) =>
      RARE_PACKAGES.includes(path) ? { path, namespace: "rare" } : undefined,
    );
    bundler.onResolve({ filter: /./, namespace: "rare" }, ({ path }) => ({ path, external: true }));
    bundler.onLoad({ filter: /./, namespace: "rare" }, ({ path }) => ({
      // The bundler copies a module's own properties at once, but keeps its prototype.
      contents: `module.exports = Object.create(new Proxy({}, { get: (_, name) => require("${fileOfPackage(path)}")[name] }));`,
    }));
  },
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
    minifyWhitespace: true,
    lineLimit: 200,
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

/** The program is CommonJS, in which each of Node's own modules is loaded only once the code that needs it runs. */
export function bundleProgram(outdir: string): Promise<Metafile[]> {
  const withRequire = { supported: { "dynamic-import": false } };
  const commonJs: BuildOptions = { ...withRequire, format: "cjs", banner: { js: '"use strict";' } };
  return Promise.all([
    bundle("src/cli/main.ts", join(outdir, "cli.js"), { ...withRequire, plugins: [programApart] }),
    bundle("src/cli/program.ts", join(outdir, "program.cjs"), { ...commonJs, plugins: [packagesApart] }),
    ...RARE_PACKAGES.map((name) => bundle(name, join(outdir, fileOfPackage(name)), { ...commonJs, banner: {} })),
  ]);
}

/** Builds the command line in a temporary folder, so that runs side by side do not share dist/. Returns its path. */
export async function bundleCli(scratch: string): Promise<string> {
  writeFileSync(join(scratch, "package.json"), JSON.stringify({ type: "module" }));
  await bundleProgram(scratch);
  return join(scratch, "cli.js");
}
