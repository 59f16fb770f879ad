import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ROLLOUT_CONDITIONS } from "../model/rollout-conditions.ts";
import { customHealth } from "./custom.ts";

const widget = (status) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { name: "w", generation: 2 },
  status,
});
const holding = (type, more) => ({ conditions: [{ type, status: "True", ...more }] });
const judge = (status, context) =>
  customHealth(widget(status), {
    now: 0,
    policy: { settle: 5000 },
    settings: {},
    definition: { hasStatus: true },
    ...context,
  });
const declaring = (value) => ({
  definition: { hasStatus: true, crd: { metadata: { annotations: { [ROLLOUT_CONDITIONS]: value } } } },
});
const SETTLES = { state: "waiting", fallback: { after: 5000, health: { state: "unverified" } } };

describe("with no signal", () => {
  test("a kind with a status subresource gets time to give one", () => {
    expect(judge(undefined)).toMatchObject(SETTLES);
    expect(judge({ observedGeneration: 2, url: "x" })).toMatchObject(SETTLES);
  });

  test("any other is unverified at once", () => {
    expect(judge(undefined, { definition: { hasStatus: false } }).state).toBe("unverified");
  });
});

describe("status from before the write", () => {
  test.each(["Ready", "Failed"])("%s for an older generation is waited out, with no fallback", (type) => {
    expect(judge({ observedGeneration: 1, ...holding(type) })).toEqual({
      state: "waiting",
      detail: expect.any(String),
    });
  });

  test("Ready with no generation counts only once it has changed", () => {
    expect(judge(holding("Ready"), { written: widget(holding("Ready")) })).toMatchObject({
      state: "waiting",
      fallback: { after: 5000, health: { state: "unverified" } },
    });
    expect(judge(holding("Ready"), { written: widget({}) }).state).toBe("ready");
  });

  test("an unchanged complaint neither fails nor passes", () => {
    const status = holding("Failed", { message: "no disk" });
    const health = judge(status, { written: widget(status) });
    expect(health).toMatchObject({
      state: "waiting",
      cause: { message: expect.stringMatching(/^before this change, .*no disk/) },
    });
    expect(health.fallback).toBeUndefined();
    expect(judge(status, { written: widget({}) }).state).toBe("failed");
  });

  test("a failure that outlives another change of status gets the grace period", () => {
    const health = judge({ ...holding("Failed"), attempt: 2 }, { written: widget(holding("Failed")) });
    expect(health).toMatchObject({ state: "waiting", stalled: true });
  });

  test("the generation is no measure when each write of status moves it", () => {
    expect(judge({ observedGeneration: 1, phase: "Ready" }, { definition: { hasStatus: false } }).state).toBe("ready");
  });

  test("a condition that is stamped only when it changes stands once the whole is current", () => {
    expect(judge({ observedGeneration: 2, ...holding("Ready", { observedGeneration: 1 }) }).state).toBe("ready");
  });

  test("in a log of conditions, a later success ends a failure", () => {
    const entry = (type, minute) => ({ type, status: "True", lastTransitionTime: `2026-01-01T00:0${minute}:00Z` });
    expect(judge({ conditions: [entry("Failed", 1), entry("Ready", 2)] }).state).toBe("ready");
    expect(judge({ conditions: [entry("Ready", 1), entry("Failed", 2)] }).state).toBe("failed");
  });
});

test("the cause names the condition, its reason and its message, cut to a readable length", () => {
  const { cause } = judge(holding("Stalled", { reason: "NoDisk", message: "at frame\n".repeat(500) }));
  expect(cause).toMatchObject({
    code: "resource-failed",
    message: expect.stringMatching(/^Stalled is True \(NoDisk\): at/),
  });
  expect(cause.message.length).toBeLessThan(700);
});

describe("a CRD's own conditions", () => {
  const rules = declaring(
    JSON.stringify({
      success_conditions: [{ path: "$.status.mood", value: "fine" }],
      failure_conditions: [{ path: "$.status.mood", value: "grim", error_msg_path: "$.status.why" }],
    }),
  );

  test.each([
    [{ observedGeneration: 2, mood: "fine", phase: "Failed" }, "ready"],
    [{ observedGeneration: 2, mood: "grim", ...holding("Ready") }, "failed"],
    [{ observedGeneration: 2, ...holding("Ready") }, "waiting"],
    [{ observedGeneration: 1, mood: "fine" }, "waiting"],
    [{ observedGeneration: 1, mood: "grim" }, "waiting"],
    [undefined, "waiting"],
  ])("come before the conventions: %j", (status, state) => {
    const health = judge(status, { ...rules, written: widget(undefined) });
    expect([health.state, health.fallback]).toEqual([state, undefined]);
  });

  test("give the message", () => {
    expect(judge({ mood: "grim", why: "no disk" }, rules).cause.message).toBe("no disk");
  });

  test("that cannot be read leave it to the conventions, with a warning", () => {
    expect(judge(holding("Ready"), declaring("{"))).toMatchObject({
      state: "ready",
      warnings: [{ code: "invalid-annotation" }],
    });
  });
});

test("any shape of object gets an answer", () => {
  const key = fc.constantFrom(
    ...`conditions type status reason message severity observedGeneration lastTransitionTime phase state health error
    parents parentRef parentRefs listeners name ready replicas readyReplicas currentStepIndex strategy widgetState
    paused __proto__ constructor`.split(/\s+/),
  );
  const word = fc.constantFrom("Ready", "True", "False", "Failed", "Succeeded", "Paused", "", "2", 1, 2, true, null);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      word,
      fc.jsonValue({ maxDepth: 1 }),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 6 }),
    ),
  }));
  const object = fc.record({
    kind: value,
    metadata: value,
    spec: value,
    status: fc.oneof(value, fc.dictionary(key, value)),
  });
  const context = fc.constantFrom({}, { definition: { hasStatus: true } }, declaring("true"));
  fc.assert(
    fc.property(object, fc.option(object, { nil: undefined }), context, (subject, written, more) => {
      const health = customHealth(subject, { now: 0, policy: { settle: 1 }, settings: {}, written, ...more });
      expect(["ready", "unverified", "waiting", "failed"]).toContain(health.state);
      expect(health.detail).not.toBe("");
      expect(health.cause !== undefined || (health.state !== "failed" && !health.stalled)).toBe(true);
    }),
    { seed: 7, numRuns: 600 },
  );
});
