import { CommanderError } from "commander";
import { describe, expect, test } from "vitest";
import { commandIn, normalised, valueIn } from "./argv.ts";
import { COMMANDS } from "./commands/all.ts";
import { buildProgram } from "./program.ts";
import { usageProblem } from "./usage.ts";

/** Parses a line with the real tree of commands, and runs nothing. */
function parse(line: string | string[]) {
  const program = buildProgram();
  const args = normalised(program, typeof line === "string" ? line.split(" ") : line);
  const { command } = commandIn(program, args);
  if (command !== program) command.action(() => {});
  try {
    program.parse(args, { from: "user" });
    return { args: command.args, flags: command.opts() };
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return { problem: usageProblem(error, command) };
  }
}

describe("flags parse to the operation's options", () => {
  test.each([
    ["deploy shop -f a b -f -", { files: ["a", "b", "-"] }],
    ["deploy shop -k a -k b -R", { kustomize: ["a", "b"], recursive: true }],
    ["deploy shop --image web=r:5000/a --image b=c", { images: { web: "r:5000/a", b: "c" } }],
    ["deploy shop -p A=b=c -p B= --param-file x", { parameters: { A: "b=c", B: "" }, parameterFiles: ["x"] }],
    ["deploy shop --as me --as-group a --as-group b", { as: "me", asGroups: ["a", "b"] }],
    ["deploy shop --no-wait --no-prune", { wait: false, prune: false }],
    ["deploy shop --max-restarts 0 --timeout 5m --concurrency 4", { maxRestarts: 0, timeout: "5m", concurrency: 4 }],
    ["deploy --dry-run shop", { dryRun: "server" }],
    ["deploy shop --dry-run=server", { dryRun: "server" }],
    ["deploy shop --dry-run=client", { dryRun: "client" }],
    ["deploy shop -n=prod -o=json -f=a", { namespace: "prod", output: "json", files: ["a"] }],
    ["deploy shop -m -n=x", { message: "-n=x" }],
    ["--context=a -n dev deploy shop", { context: "a", namespace: "dev" }],
    ["--context a deploy shop --context=a", { context: "a" }],
    [
      "-s https://a --token=t deploy shop --user u --cluster c",
      { server: "https://a", token: "t", user: "u", cluster: "c" },
    ],
    ["deploy shop --token --aZ_9-q", { token: "--aZ_9-q" }],
    ["--insecure-skip-tls-verify deploy shop", { insecureSkipTlsVerify: true }],
    ["--insecure-skip-tls-verify=false deploy shop", { insecureSkipTlsVerify: false }],
    ["deploy shop --request-timeout 30", { requestTimeout: 30_000 }],
    ["deploy shop --request-timeout=1m500ms", { requestTimeout: 60_500 }],
    ["-n dev deploy shop -n prod", { namespace: "prod" }],
    ["rollback shop --to-revision 3", { toRevision: 3 }],
  ])("%s", (line, flags) => {
    expect(parse(line)).toMatchObject({ args: ["shop"], flags });
  });

  test("a deploy is for real, waits, promotes and prunes unless told otherwise", () => {
    expect(parse("deploy shop").flags).toEqual({ wait: true, promote: true, prune: true });
  });
});

test.each([
  ...["-w=false", "--watch=0", "-w --watch=False"].map((flags) => [
    `rollout status ${flags}`,
    "rollout status --watch=false",
  ]),
  ["rollout status --watch=false -w=t", "rollout status --watch"],
  ...["-v=2", "-v2", "-v 2", "--v=2", "--v 2", "-v=9 -v=0"].map((flags) => [`history a ${flags}`, "history a"]),
  ["history -v=6 a", "history --verbose a"],
  ["history -v a", "history --verbose a"],
  ["deploy a --wait=false --prune=true --yes=true -R=false", "deploy a --no-wait --yes"],
  ["deploy a --no-wait --wait --no-prune=false", "deploy a"],
  ["deploy a --dry-run --dry-run=none", "deploy a"],
  ["deploy a --dry-run=false", "deploy a"],
  ["deploy a --dry-run=true", "deploy a --dry-run=client"],
  ["delete a --dry-run=true", "delete a --dry-run"],
  ["deploy -f x y --wait=true a", "deploy --filename=x --filename=y a"],
  ["deploy a -m --wait=false", "deploy a -m --wait=false"],
  ["run a -- -v=2 --wait=false", "run a -- -v=2 --wait=false"],
  ["-v 2 -nprod rollout --context c undo -oname a/b", "rollout undo -nprod --context c -oname a/b"],
])("kubectl's %s means %s", (typed, meant) => {
  expect(normalised(buildProgram(), typed.split(" ")).join(" ")).toBe(meant);
  expect(parse(typed).problem).toBeUndefined();
});

test.each([
  ["deplyo shop", "Did you mean deploy?"],
  ["deploy shop --namspace prod", "Did you mean --namespace?"],
  ["deploy shop --namspace=prod", "Did you mean --namespace?"],
  ["deploy shop --yes=no", "true, false or no value"],
  ["deploy shop --dry-run=all", "--dry-run=client"],
  ["deploy shop --dry-run client", "too many arguments"],
  ["delete shop --dry-run=client", "--dry-run=server"],
  ["deploy -f k8s shop", "put arguments before it"],
  ["deploy shop --image web", "a name, then =, then a value"],
  ["deploy shop --concurrency 0", "1 or more"],
  ["rollback shop --to-revision 1.5", "whole number"],
  ["deploy shop -o markdown", "text, json, ndjson"],
  ["--context a deploy shop --context b", "already given as 'a'"],
  ["deploy shop --request-timeout soon", "a duration such as"],
  ["deploy shop --token=", "must not be empty"],
  ["deploy shop --token --context=prod", "the value is missing"],
  ["deploy --token --context prod", "the value is missing"],
  ["deploy --token -n prod", "the value is missing"],
  ["deploy shop --context=", "must not be empty"],
  [["deploy", "shop", "-n", ""], "must not be empty"],
])("%s is refused", (line, said) => {
  const { problem } = parse(line);
  expect(`${problem?.message} ${problem?.hint}`).toContain(said);
});

test.each([
  "deploy shop --tokn=hunter2",
  "render --token hunter2",
  "--token hunter2 deplyo",
  "deploy --server --token hunter2",
  "deploy shop -n --token=hunter2",
  "deploy shop -p hunter2",
  "deploy shop --token --param=A=hunter2",
])("the refusal of %s does not quote what may be a credential", (line) => {
  expect(parse(line).problem?.message).toEqual(expect.not.stringContaining("hunter2"));
  expect(parse(line).problem?.code).toBe("usage");
});

test.each([
  ["-o json", "json"],
  ["-ojson", "json"],
  ["-o=json", "json"],
  ["--output=text --output json", "json"],
  ["x -- -o json", undefined],
])("the format in %s", (line, format) => {
  expect(valueIn(line.split(" "), "--output", "-o")).toBe(format);
});

test.each(buildProgram().commands.map((command) => [command.name(), command] as const))(
  "the help of %s has examples",
  (_, command) => {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(/Examples:\n {2}# .+\n.*tiderun /);
  },
);

test("the help names the connection flags, and gives them no rows", () => {
  let help = "";
  const { command } = commandIn(buildProgram(), ["history"]);
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  expect(help).toMatch(/Connection:\n {2}As in kubectl: --server, --token, .*\n.*\n.*--request-timeout\.\n/);
  expect(help).not.toContain("<token>");
});

test("each command is listed under its own name", () => {
  expect(buildProgram().commands.map((command) => command.name())).toEqual(Object.keys(COMMANDS));
});
