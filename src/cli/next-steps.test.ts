import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { stepsAfterDeploy } from "./commands/deploy.ts";
import { commandLines } from "./next-steps.ts";

const place = { context: "eu", namespace: "prod" };
const suggest = (words, typed: string[], platform = "linux") =>
  commandLines([{ purpose: "Go", words }], { typed, place, platform, env: {} })[0];

test.each([
  ["deploy shop -f k8s", "deploy shop -f k8s -n prod --context eu"],
  ["deploy shop -nprod --context=eu", "deploy shop -nprod --context=eu"],
  ["run job -- ls -n", "run job -n prod --context eu -- ls -n"],
])("%s again", (typed, line) => {
  expect(suggest("again", typed.split(" "))).toEqual({ purpose: "Go", commandLine: `tiderun ${line}` });
});

test("another command keeps the kubeconfig and the identity, and nothing else", () => {
  const typed = "deploy shop --kubeconfig k --as=me --as-group a --adopt -f x".split(" ");
  expect(suggest(["rollback", "shop"], typed).commandLine).toBe(
    "tiderun rollback shop --kubeconfig k --as=me --as-group a -n prod --context eu",
  );
});

test.each([
  "-p A=hunter2",
  "-pA=hunter2",
  "-p=A=hunter2",
  "-Rp A=hunter2",
  "--param=A=hunter2",
  "--bindings a=hunter2",
  "--bindings=a=hunter2",
  "--token hunter2",
  "--token=hunter2",
  "--set a=1,b=hunter2",
  "--set=a=hunter2",
  "--set-string a=hunter2",
  "--server https://me:hunter2@host",
])("the value in %s is not repeated", (flag) => {
  const { purpose, commandLine } = suggest("again", `deploy shop -f - ${flag}`.split(" "));
  expect(commandLine).not.toContain("hunter2");
  expect(purpose).toBe("Go, with your values in place of ... and the same stdin");
});

test("another command keeps the server, and hides a token that looks like a flag", () => {
  expect(suggest(["history"], "--token -shunter2 run -s https://a --context=eu -- --user x".split(" "))).toEqual({
    purpose: "Go, with your values in place of ...",
    commandLine: "tiderun history --token ... -s https://a -n prod --context eu",
  });
});

test.skipIf(process.platform === "win32")("a shell reads the words back as they were", () => {
  const words = ["it's", "a b", "$(echo x)", "`x`", "*", "", "~", "a;b", '"', "#"];
  const { commandLine } = suggest("again", words);
  const echoed = execFileSync("sh", ["-c", commandLine.replace("tiderun", String.raw`printf '%s\n'`)], {
    encoding: "utf8",
  });
  expect(echoed.split("\n").slice(0, words.length)).toEqual(words);
});

test.each([
  [{ KUBECONFIG: "eu.yaml" }, "eu", "--context eu --kubeconfig eu.yaml"],
  [{ KUBERNETES_SERVICE_HOST: "10.0.0.1" }, "in-cluster", ""],
  [{}, "in-cluster", "--context in-cluster"],
])("with %j and the context %s", (env, context, flags) => {
  const [step] = commandLines([{ purpose: "Go", words: ["x"] }], { typed: [], place: { ...place, context }, env });
  expect(step.commandLine).toBe(`tiderun x -n prod ${flags}`.trim());
});

test("Windows gets double quotes", () => {
  expect(suggest("again", [String.raw`C:\k8s`, "a b"], "win32").commandLine).toContain(String.raw`C:\k8s "a b"`);
});

const updated = [{ action: "updated" }];
test.each([
  [
    "was interrupted",
    { outcome: "interrupted", revision: 2, previous: 1, resources: updated },
    ["again", "rollback shop"],
  ],
  ["was interrupted before any write", { outcome: "interrupted", revision: 2 }, ["again"]],
  ["was the first", { outcome: "interrupted", revision: 1, resources: updated }, ["again"]],
  ["failed and was kept", { outcome: "failed", revision: 2, previous: 1, resources: updated }, ["rollback shop"]],
  ["failed after a first one that failed too", { outcome: "failed", revision: 2, resources: updated }, []],
  ["was rolled back", { outcome: "failed", revision: 2, resources: updated, rollback: { outcome: "succeeded" } }, []],
  ["could not roll back", { outcome: "failed", rollback: { outcome: "failed", toRevision: 4 } }, ["rollback shop"]],
  ["was refused", { outcome: "refused" }, []],
])("after a deploy that %s", (_, result, expected) => {
  const steps = stepsAfterDeploy("shop", { resources: [], ...result });
  expect(steps.map(({ words }) => [words].flat().join(" "))).toEqual(expected);
});
