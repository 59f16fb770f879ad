import { beforeAll, expect, test } from "vitest";
import type { HealthRule } from "../model/judging.ts";
import { assessHealth, healthOf } from "./assess.ts";
import { DEFAULT_HEALTH_OPTIONS } from "./defaults.ts";
import { prepareRules } from "./rules.ts";

const match = { group: "example.com", kind: "Db" };
const RULE = { match, ready: 'status.mode == "serving"', failed: 'status.mode == "broken"', message: "status.why" };
const db = (status?: object, spec = {}) => ({
  apiVersion: "example.com/v1",
  kind: "Db",
  metadata: { name: "main", generation: 2 },
  spec,
  status,
});
const lineOf = async (object: object, ...health: HealthRule[]) => {
  const { state, detail } = await assessHealth(object, { health });
  return `${state}: ${detail}`;
};
const condition = (type: string, status: string, observedGeneration?: number) => ({ type, status, observedGeneration });

beforeAll(() => prepareRules([RULE]));

test.each([
  [{ mode: "serving" }, "ready: its health rule holds"],
  [{ mode: "serving", phase: "Failed", why: "3 members" }, "ready: 3 members"],
  [{ mode: "broken", why: "the disk is full" }, "failed: the disk is full"],
  [{ mode: "broken" }, 'failed: its rule says so: status.mode == "broken"'],
  [{ mode: "copying", why: "40%", phase: "Ready" }, 'waiting: waiting until status.mode == "serving": 40%'],
  [{ phase: "Ready" }, "waiting: waiting for status.mode, which is missing"],
  [undefined, "waiting: waiting for status, which is missing"],
  [{ mode: "serving", observedGeneration: 1 }, "waiting: waiting for its controller"],
  [{ mode: "broken", observedGeneration: "1" }, "waiting: waiting for its controller"],
  [{ mode: "serving", conditions: [condition("Ready", "True", 1)] }, "waiting: waiting for its controller"],
  [{ mode: "serving", conditions: [condition("Created", "True", 1)] }, "ready: its health rule holds"],
  [{ mode: "broken", why: "no", observedGeneration: 1, conditions: [condition("Ready", "False", 2)] }, "failed: no"],
  [
    { mode: "serving", observedGeneration: 1, conditions: [condition("A", "True", 2)] },
    "waiting: waiting for its controller",
  ],
])("the status %j", async (status, line) => {
  expect(await lineOf(db(status), RULE)).toBe(line);
});

test.each([
  ["status.ready + 1 > spec.size", { ready: 3 }, "ready"],
  ["status.share > 0.5 && status.other > 0.5", { share: 1, other: 0.75 }, "ready"],
  ["status.?error.orValue('') == ''", {}, "ready"],
  ["status.constructor == 'a'", { constructor: "a" }, "ready"],
  ["status.id == 9007199254740993", { id: 9_007_199_254_740_993n }, "ready"],
  ["status.a == 1 || status.b == 1", { b: 1 }, "ready"],
  ["metadata.name.matches('^ma')", {}, "ready"],
  ["status.members.all(m, m.up)", { members: [] }, "ready"],
  ["status.a.b.c", { a: {} }, "waiting for status.a.b, which is missing"],
  ["status.members[1].up", { members: [{}] }, "waiting for status.members[1], which is missing"],
  ["status.count > 1", { count: "2" }, "waiting: its rule's ready cannot be evaluated: no such overload"],
  ["status.up", { up: "true" }, "waiting: its rule's ready cannot be evaluated: it gives neither true nor false"],
])("ready: %s", async (ready, status, words) => {
  const line = await lineOf(db(status, { size: 3, paused: true }), { match, ready });
  expect(line).toEqual(words === "ready" ? "ready: its health rule holds" : expect.stringContaining(words));
});

test.each([
  ["status.error != ''", "ready"],
  ["status.mode == 'serving'", "failed"],
  ["status.mode > 1", "waiting"],
])("beside a true ready, failed: %s gives %s", async (failed, state) => {
  expect((await assessHealth(db({ mode: "serving" }), { health: [{ ...RULE, failed }] })).state).toBe(state);
});

const ALL = (status: string) => `status.conditions.filter(c, c.type == "Ready")\n  .all(c, c.status == '${status}')`;

test.each([
  [[condition("Ready", "True")], "ready: its health rule holds"],
  [[condition("Ready", "False")], "failed: its rule says so"],
  [[condition("Issuing", "True")], 'waiting for status.conditions.filter(c, c.type == "Ready"), which finds nothing'],
  [[condition("Ready", "True", 1), condition("Reconciling", "True", 2)], "which finds nothing"],
  [[condition("Ready", "False", 1), condition("Reconciling", "True", 2)], "which finds nothing"],
])("filter and all, with the conditions %j", async (conditions, words) => {
  expect(await lineOf(db({ conditions }), { match, ready: ALL("True"), failed: ALL("False") })).toContain(words);
});

test("the most exact rule decides, and other kinds keep ours", async () => {
  const saying = (own: HealthRule["match"]) => ({ match: own, ready: "true", message: `'${Object.keys(own).join()}'` });
  const rules = [saying({ group: "example.com" }), saying({ kind: "Db" }), saying(match)];
  for (const [count, keys] of ["group", "kind", "group,kind"].entries())
    expect(await lineOf(db(), ...rules.slice(0, count + 1))).toBe(`ready: ${keys}`);
  const other = { ...db({ phase: "Failed" }), apiVersion: "example.org/v1" };
  expect(await assessHealth(other, { health: [RULE] })).toEqual(assessHealth(other));
});

test("a rule replaces that of a built-in kind, once its controller has seen the spec", async () => {
  const rule = { match: { kind: "Deployment" }, ready: "!has(status.unavailableReplicas)" };
  const web = (status: object) => ({ ...db(status, { replicas: 3 }), apiVersion: "apps/v1", kind: "Deployment" });
  expect(await lineOf(web({}), rule)).toBe("waiting: waiting for its controller");
  expect(await lineOf(web({ observedGeneration: 2 }), rule)).toBe("ready: its health rule holds");
});

test.each([
  [{ mode: "serving" }, { mode: "serving" }, { state: "waiting", fallback: { health: { state: "unverified" } } }],
  [{ mode: "broken" }, { mode: "broken" }, { state: "waiting", detail: "waiting for its controller" }],
  [{}, {}, { state: "waiting", detail: "waiting for status.mode, which is missing" }],
  [{ mode: "broken" }, { mode: "broken", at: 2 }, { state: "waiting", stalled: true }],
  [{ mode: "copying" }, { mode: "serving" }, { state: "ready" }],
  [{ mode: "serving" }, { mode: "broken" }, { state: "failed" }],
])("with no generation, %j at our write and %j now", (before, now, health) => {
  const context = { now: 0, policy: DEFAULT_HEALTH_OPTIONS, settings: { healthRule: RULE }, written: db(before) };
  expect(healthOf(db(now), context)).toMatchObject(health);
});

test.each([
  [{ ready: 'status.mode = "a"' }, "health[0].ready is not valid CEL, at character 13"],
  [{ ready: "has(status)" }, "has() invalid argument"],
  [{ failed: "status.mode.beginsWith('a')" }, "health[0].failed is not valid CEL"],
  [{ ready: "size(status.members)" }, "health[0].ready gives int, and must give bool"],
  [{ ready: "status.?up" }, "must give bool"],
  [{ ready: "status.mode.matches('(?i)up')" }, 'has the pattern "(?i)up"'],
  [{ message: "it is broken" }, "health[0].message is not valid CEL"],
])("the rule %j is refused", async (fields, words) => {
  await expect(assessHealth(db(), { health: [{ ...RULE, ...fields }] })).rejects.toThrow(words);
});

test("with no options the answer is at once, even as a callback", () => {
  expect([db({ phase: "Ready" }), db({ phase: "Failed" })].map(assessHealth)).toMatchObject([
    { state: "ready" },
    { state: "failed" },
  ]);
});
