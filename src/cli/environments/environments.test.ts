import { expect, test } from "vitest";
import { hintIn } from "../../model/environments.ts";
import { exitCodeAmong } from "../exit-codes.ts";
import { commandLines, type Place } from "../next-steps.ts";
import { emptyBoard, record } from "../print/board.ts";
import { renderLine } from "../print/text.ts";
import type { NextStep } from "../task.ts";
import { type EnvironmentRow, groupFrame } from "./live.ts";
import { stepsAfter } from "./next-steps.ts";

test.each([
  [[0, 0], 0],
  [[0, 2], 2],
  [[2, 70], 70],
  [[70, 1], 1],
  [[1, 75], 75],
  [[75, 3], 3],
  [[3, 130], 130],
])("the exit code of %j", (codes, expected) => {
  expect(exitCodeAmong(codes)).toBe(expected);
});

test.each([
  ["End it with: tiderun unfreeze shop. Then", "End it with: tiderun unfreeze shop --env eu. Then"],
  ["See tiderun history, and choose", "See tiderun history --env eu, and choose"],
  ["run tiderun rollback with --to-revision", "run tiderun rollback --env eu with --to-revision"],
  ["Use tiderun rollout undo, or tiderun.yaml", "Use tiderun rollout undo, or tiderun.yaml"],
])("the hint %j names its environment", (hint, expected) => {
  expect(hintIn("eu", "shop", hint)).toBe(expected);
});

const EU = { context: "prod-eu", namespace: "shop", environment: "eu" };

test.each<[string, Omit<NextStep, "purpose">, Place | undefined, string]>([
  ["deploy --env eu --config ci.yaml", { words: ["promote", "shop"] }, EU, "promote shop --env eu --config ci.yaml"],
  ["deploy --env=eu -n x --context c", { words: ["abort", "shop"] }, EU, "abort shop --env eu --context c -n x"],
  ["deploy --env eu -m hi", { words: "again" }, EU, "deploy -m hi --env eu"],
  ["deploy --all-envs -m hi", { words: "again" }, undefined, "deploy --all-envs -m hi"],
  [
    "deploy --all-envs -m hi",
    { words: "again", environments: ["eu", "us"] },
    undefined,
    "deploy -m hi --env eu --env us",
  ],
  [
    "deploy --all-envs --token t",
    { words: ["rollback"], environments: "all" },
    undefined,
    "rollback --token ... --all-envs",
  ],
])("a command suggested after %j", (typed, step, place, expected) => {
  const [suggestion] = commandLines([{ purpose: "", ...step }], { typed: typed.split(" "), place, env: {} });
  expect(suggestion?.commandLine).toBe(`tiderun ${expected}`);
});

const LOST = { state: "failed", result: { outcome: "unknown", previous: 1 } };
const CHANGED = { state: "succeeded", changed: true };
const CURRENT = { state: "succeeded", changed: false };
const UNSTARTED = { state: "not-started" };

test.each([
  ["the first is lost", [LOST, UNSTARTED, UNSTARTED], ["staging"]],
  ["the only one that changes is lost", [CURRENT, LOST, UNSTARTED], ["eu"]],
  ["the second is lost", [CHANGED, LOST, UNSTARTED], ["staging", "eu"]],
  ["the last is lost", [CURRENT, CHANGED, LOST], "all"],
])("when %s, the suggested rollback names the typed release, and only where the deploy got", (_, endings, expected) => {
  const environments = endings.map((one, index) => ({ environment: ["staging", "eu", "us"][index], ...one }));
  const result = { outcome: "unknown", problems: [], environments } as never;
  expect(stepsAfter("deploy", result, { release: "preview", hasPlan: false, isAll: true }).at(-1)).toMatchObject({
    words: ["rollback", "preview"],
    environments: expected,
  });
});

test("the live view has a row for each environment, and counts those that do not fit", () => {
  const busy = emptyBoard();
  record(busy, { type: "stage", name: "main" });
  record(busy, {
    type: "health",
    object: { group: "apps", kind: "Deployment", name: "web" },
    state: "waiting",
    detail: "1 of 3 ready",
  });
  const row = (name: string, state: EnvironmentRow["state"], board = emptyBoard()) => ({
    name,
    state,
    board,
    since: 0,
  });
  const rows = [row("staging", "succeeded"), row("eu", "running", busy), row("us", "waiting"), row("asia", "waiting")];
  const frame = (height: number) =>
    groupFrame("Deploy of shop", rows, height, { now: 4000, elapsed: 9000 }).map((line) =>
      renderLine(line, { color: false }).trimEnd(),
    );
  const eu = "• eu       Stage main  4s · 1 waiting  Deployment/web: 1 of 3 ready";
  expect(frame(5)).toEqual([
    "Deploy of shop  9s",
    "✔ staging  succeeded",
    eu,
    "· us       checked, and waiting",
    "· asia     checked, and waiting",
  ]);
  expect(frame(3)).toEqual(["Deploy of shop  9s", eu, "  and 1 succeeded; 2 checked, and waiting"]);
});
