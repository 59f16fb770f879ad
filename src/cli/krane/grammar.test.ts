import fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal } from "../../model/problem.ts";
import { KRANE_COMMANDS } from "./commands.ts";
import { parse } from "./grammar.ts";
import { helpLines } from "./help.ts";
import { deployOptionsOf, renderOptionsOf, restartOptionsOf, runOptionsOf } from "./request.ts";

const OPTIONS = {
  deploy: deployOptionsOf,
  "global-deploy": deployOptionsOf,
  restart: restartOptionsOf,
  run: runOptionsOf,
  render: renderOptionsOf,
};

function read(line) {
  const parsed = parse(typeof line === "string" ? line.split(" ").filter(Boolean) : line);
  return OPTIONS[parsed.command]?.(parsed) ?? parsed;
}

test("deploy has krane's defaults", () => {
  expect(read("deploy prod ctx -f k8s")).toEqual({
    namespace: "prod",
    context: "ctx",
    files: ["k8s"],
    global: false,
    selectorAsFilter: false,
    prune: true,
    wait: true,
    protectedNamespaces: ["default", "kube-system", "kube-public"],
    onFailure: "keep",
  });
});

test.each<any[]>([
  ["-f a b", { files: ["a", "b"] }],
  ["--filenames=a b", { files: ["a", "b"] }],
  ["-f=a", { files: ["a"] }],
  ["-f a,b", { files: ["a,b"] }],
  ["-f - secrets.ejson", { files: ["-", "secrets.ejson"] }],
  ["-f a -f b --filenames c", { files: ["a", "b", "c"] }],
  ["-f a -- -b --prune", { files: ["a", "-b", "--prune"] }],
  ["--stdin", { files: ["-"] }],
  ["--stdin -f a", { files: ["a", "-"] }],
  ["-f a -R", { recursive: true }],
  ["-f a --global-timeout 45s", { timeout: 45_000 }],
  ["-f a --global_timeout=1m --global-timeout=2m", { timeout: 120_000 }],
  ["-f a --global-timeout 0s", { timeout: 1 }],
  ["-f a --no-prune", { prune: false }],
  ["-f a --skip-prune", { prune: false }],
  ["-f a --no_verify_result", { wait: false }],
  ["-f a --no-prune --prune", { prune: true }],
  ...["true", "TRUE", "t", "T"].map((word) => [
    `-f a --selector a=b --selector-as-filter ${word}`,
    { selectorAsFilter: true },
  ]),
  ...["false", "FALSE", "f", "F"].flatMap((word) => [
    [`-f a --prune ${word}`, { prune: false }],
    [`-f a --verify-result=${word}`, { wait: false }],
  ]),
  ["-f a --selector=a=b,c.io/d=", { selector: { a: "b", "c.io/d": "" } }],
  ["-f a --protected-namespaces a b", { protectedNamespaces: ["a", "b"] }],
  ["-f a --protected-namespaces=a,b", { protectedNamespaces: ["a", "b"] }],
  ["-f a --protected-namespaces a --protected-namespaces b", { protectedNamespaces: ["b"] }],
  ...["=", " ''", ' ""'].map((value) => [`-f a --protected-namespaces${value}`, { protectedNamespaces: [] }]),
  ["-f a --prune-data --adopt --on-failure rollback", { pruneData: true, adopt: true, onFailure: "rollback" }],
  ["-f a --max-restarts 0 --grace 1s --settle 2s", { maxRestarts: 0, grace: 1000, settle: 2000 }],
])("deploy prod ctx %s", (flags, options) => {
  expect(read(`deploy prod ctx ${flags}`)).toMatchObject({ namespace: "prod", context: "ctx", ...options });
});

test.each([
  ["dep --prune prod --global-timeout 1s ctx -f a", { namespace: "prod", context: "ctx", timeout: 1000 }],
  ["deploy -f a --no-prune -- prod -ctx", { context: "-ctx", files: ["a"] }],
  ["global_deploy ctx -f a --selector a=b", { global: true, namespace: undefined, context: "ctx" }],
  ["g ctx -f a --selector a=b", { global: true }],
  ["restart prod ctx", { targets: [], wait: true }],
  [
    "res prod ctx --daemonsets c --deployments=web jobs --statefulsets db",
    { targets: ["deployments/web", "deployments/jobs", "statefulsets/db", "daemonsets/c"] },
  ],
  ["restart prod ctx --selector a=b", { selector: { a: "b" } }],
  ["run prod ctx -f task", { template: "task", command: undefined, args: undefined, env: {} }],
  ["run prod ctx --template task --command sh -- -c ls", { command: ["sh", "-c", "ls"] }],
  ["run prod ctx -f task --command -- --help --", { command: ["--help", "--"] }],
  [["run", "prod", "ctx", "-f", "task", "--arguments", "-c  ls\t-l"], { args: ["-c", "ls", "-l"] }],
  ["run prod ctx -f task --arguments=--all", { args: ["--all"] }],
  ["run prod ctx -f task --arguments -- --all", { args: ["--all"] }],
  ["run prod ctx -f task --env-vars A=1,B=2", { env: { A: "1", B: "2" } }],
  [
    'ren -f a --bindings a=1,b=2 {"c":3} @d.yml --current-sha abc --partials-dir p',
    { bindings: ["a=1,b=2", '{"c":3}', "@d.yml"], currentSha: "abc", partialsDir: "p" },
  ],
  ["", { command: "help", positionals: [] }],
  ["--help", { command: "help", positionals: [] }],
  ["help run", { command: "help", positionals: ["run"] }],
  ["deploy -h", { command: "help", positionals: ["deploy"] }],
  ["v", { command: "version" }],
])("%s", (line, options) => {
  expect(read(line)).toMatchObject(options);
});

test.each([
  ["launch", 'no command "launch"'],
  ["constructor", "no command"],
  ["r prod ctx", "restart or run or render"],
  ["version 1", "takes no arguments"],
  ["deploy prod -f a", "takes NAMESPACE CONTEXT, and was given 1"],
  ["deploy -f a prod ctx", "was given 0"],
  ["deploy prod ctx more -f a", "was given 3"],
  [["deploy", "prod", "", "-f", "a"], "CONTEXT is empty"],
  [["deploy", "prod", "ctx", "-f", ""], "is empty"],
  ["deploy prod ctx", "No manifests"],
  ["deploy prod ctx -f", "at least one value"],
  ["deploy prod ctx -f a --bindings a=1", "no flag --bindings"],
  ["deploy prod ctx -f a --no-selector", "no flag"],
  ["deploy prod ctx -f a --prune=no", "true or false"],
  ["deploy prod ctx -f a --prune False", "was given 3"],
  ["deploy prod ctx -f a --no-prune=true", "takes no value"],
  ["deploy prod ctx -f a --selector --prune", "needs a value"],
  ["deploy prod ctx -f a --selector=", "not a label"],
  ["deploy prod ctx -f a --selector-as-filter", "needs --selector"],
  ["deploy prod ctx -f a --global-timeout 300", "must be a duration"],
  ["deploy prod ctx -f a --on-failure undo", "keep, pause or rollback"],
  ["deploy prod ctx -f a --max-restarts x", "whole number"],
  ["global-deploy ctx -f a", "needs --selector"],
  ["global-deploy ctx -f a --selector a=b --verbose-log-prefix", "no flag"],
  ["restart prod ctx --deployments web --selector a=b", "cannot be combined"],
  ["run prod ctx", "needs --template"],
  ["run prod ctx -f ../x", "needs --template"],
  ["run prod ctx -f task --command sh -c ls", "no flag -c"],
  ["render", "No manifests"],
])("%s is refused", (line, message) => {
  expect(() => read(line)).toThrow(message);
});

test("the help has every flag", () => {
  for (const [name, { flags }] of Object.entries(KRANE_COMMANDS)) {
    const text = JSON.stringify(helpLines("krane", name));
    for (const flag of Object.keys(flags)) expect(text).toContain(flag);
    expect(JSON.stringify(helpLines("krane"))).toContain(`krane ${name}`);
  }
});

test("any words give options or a refusal", () => {
  const flags = Object.values(KRANE_COMMANDS).flatMap((command) =>
    Object.keys(command.flags).map((flag) => `--${flag}`),
  );
  const piece = fc.oneof(fc.constantFrom(...flags, "-f", "-", "--", "", "t", "a=b", "5s", "__proto__"), fc.string());
  const word = fc.oneof(
    piece,
    fc.tuple(piece, piece).map((pair) => pair.join("=")),
  );
  const start = fc.constantFrom("deploy a b -f x", "g b", "restart a b", "run a b -f x", "render", "help");
  fc.assert(
    fc.property(start, fc.array(word, { maxLength: 5 }), (line, words) => {
      let error;
      try {
        read([...line.split(" "), ...words]);
      } catch (thrown) {
        error = thrown;
      }
      return error === undefined || error instanceof Refusal;
    }),
    { seed: 1, numRuns: 3000 },
  );
});
