import { expect, test } from "vitest";
import { currentDigest } from "../model/template-digest.ts";
import { nextAction } from "./decide.ts";
import { controllerStateOf, stateText, timesRolledBack, withGood, withRolledBack } from "./state.ts";

const STATE = "tiderun.dev/controller-state";
const AUTO = { "tiderun.dev/auto-rollback": "true", [STATE]: "{}" };
const COMPLETE = { replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
const HALF = { replicas: 3, updatedReplicas: 2, availableReplicas: 2 };

function web({ annotations = AUTO as Record<string, string>, spec = {}, status = HALF as object } = {}) {
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web", uid: "one", generation: 1, annotations },
    spec: { replicas: 2, template: { spec: { containers: [{ name: "web", image: "web:2" }] } }, ...spec },
    status: { observedGeneration: 1, ...status },
  };
}

const NOW = currentDigest(web());
const notice = { id: "1", reason: "AutoRollback", message: "" } as const;

test.each([
  ["is rolling out", web(), { good: "old" }, "judge"],
  ["has just completed", web({ status: COMPLETE }), { good: "old" }, "judge"],
  ["had completed, and is in trouble", web(), { good: NOW }, "nothing"],
  ["was given up on", web(), { left: NOW }, "nothing"],
  ["was given up on, and has healed", web({ status: COMPLETE }), { left: NOW }, "judge"],
  ["is paused", web({ spec: { paused: true } }), { returning: { to: NOW, notice } }, "nothing"],
  ["wants no pods", web({ spec: { replicas: 0 }, status: {} }), { good: "old" }, "nothing"],
  ["passed early", web({ annotations: { ...AUTO, "tiderun.dev/required-rollout": "1" } }), {}, "nothing"],
  ["is rolling back", web(), { good: NOW, returning: { to: NOW, notice } }, "verify"],
  ["was changed while rolling back", web(), { good: "old", returning: { to: "old", notice } }, "save"],
  ["lost its state", web({ annotations: { "tiderun.dev/auto-rollback": "true" } }), { good: NOW }, "save"],
  ["opted out", web({ annotations: { [STATE]: "{}" } }), { good: "old" }, "save"],
  ["has a request", web({ annotations: { "tiderun.dev/rollback-to": "0" } }), {}, "request"],
])("a workload that %s", (_, workload, state, action) => {
  expect(nextAction(workload, state).do).toBe(action);
});

test("state is read back only from the object that it was written for", () => {
  const state = { good: "a", undone: ["b"], returning: { to: "a", notice } };
  const annotated = web({ annotations: { [STATE]: stateText(web(), state) ?? "" } });
  expect(controllerStateOf(annotated)).toEqual(state);
  expect(controllerStateOf({ ...annotated, metadata: { ...annotated.metadata, uid: "two" } })).toEqual({});
  for (const text of ["", "{", "null", '{"uid":"one","undone":7}']) {
    expect(controllerStateOf(web({ annotations: { [STATE]: text } }))).toEqual({});
  }
});

test("rollbacks are counted until a new revision completes", () => {
  const state = withRolledBack(withRolledBack({ good: "a" }, "bad"), "bad");
  expect(timesRolledBack(withGood(state, "a"), "bad")).toBe(2);
  expect(timesRolledBack(withGood({ ...state, good: undefined, left: "a" }, "a"), "bad")).toBe(2);
  expect(timesRolledBack(withGood(state, "c"), "bad")).toBe(0);
});
