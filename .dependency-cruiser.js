/** The folders of src/, top down. Each may import only from those after it. */
const LAYERS = [
  "cli",
  "controller",
  "compat",
  "commands",
  "generators",
  "engine",
  "traffic",
  "metrics",
  "watch",
  "release",
  "workloads",
  "sources",
  "kube",
  "strategies",
  "plan",
  "analysis",
  "health",
  "model",
  "util",
];
const PURE = LAYERS.slice(LAYERS.indexOf("strategies"));
/** All that the pure folders may import from outside. Add only what does no I/O. */
const PURE_BUILT_INS = ["crypto", "util"];
const PURE_PACKAGES = ["@marcbachmann/cel-js", "diff", "js-yaml", "json-p3", "kubernetes-types", "valibot"];

const within = (folders) => `^src/(${folders.join("|")})/`;
const forbid = (name, from, to) => ({ name, severity: "error", from, to });

export default {
  forbidden: [
    ...LAYERS.slice(1).map((layer, index) =>
      forbid("imports-point-down", { path: within([layer]) }, { path: within(LAYERS.slice(0, index + 1)) }),
    ),
    forbid(
      "pure-folders-do-no-io",
      { path: within(PURE) },
      {
        pathNot: [
          "^src/",
          `^(node:)?(${PURE_BUILT_INS.join("|")})$`,
          `node_modules/(@types/)?(${PURE_PACKAGES.join("|")})/`,
        ],
      },
    ),
    forbid("library-leaves-out-cli", { path: "^src/index\\.ts$" }, { path: within(["cli"]) }),
    forbid("folder-has-no-layer", { path: "^src/" }, { path: "^src/", pathNot: within(LAYERS) }),
    forbid("source-stands-alone", { path: "^src/" }, { path: ["^(rig|scripts|test)/", "\\.test\\.ts$"] }),
    forbid("no-cycles", {}, { circular: true }),
    forbid("imports-resolve", {}, { couldNotResolve: true }),
  ],
  options: {
    // A test may import from anywhere, so only what leads to one is looked at.
    doNotFollow: { path: ["node_modules", "^(rig|scripts|test)/", "\\.test\\.ts$"] },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: {
      exportsFields: ["exports"],
      conditionNames: ["import", "node", "default", "types"],
      extensions: [".ts", ".js", ".d.ts"],
    },
  },
};
