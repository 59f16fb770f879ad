import { describe, expect, test } from "vitest";
import type { KubeObject } from "../../model/object.ts";
import { createRedactor } from "../../model/redact.ts";
import { TYPES } from "../../model/resource-type.ts";
import { secretValuesOf } from "../../model/secret-values.ts";
import { withValue } from "../../util/data.ts";
import { toDesired } from "../resolve.ts";
import type { Step } from "../steps.ts";
import { byKey, type Change, type Plan } from "../types.ts";
import { type Binding, bindPlan } from "./bind.ts";
import { keptByPlan, staleProblems } from "./compare.ts";
import { digesterFor } from "./field-digests.ts";
import { checkedPlans, planFor } from "./format.ts";
import { randomBetween } from "./generated.ts";

const object = (kind: string, name: string, rest: object = {}, metadata: object = {}): KubeObject => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace: "prod", ...metadata },
  ...rest,
});
const web = (container: object = {}, metadata: object = {}) =>
  object(
    "Widget",
    "web",
    { spec: { replicas: 2, containers: [{ name: "web", image: "a:1", ...container }] } },
    metadata,
  );
const secret = (value: string, name = "login") => object("Secret", name, { data: { password: btoa(value) } });
const stored = (one: KubeObject, uid = "1") => withValue(one, ["metadata", "uid"], uid);

function change(manifest: KubeObject, live?: KubeObject, action: Change["action"] = live ? "updated" : "created") {
  return { ...toDesired({ object: manifest }, TYPES.ConfigMap), toApply: manifest, live, action } as Change;
}

type Case = Partial<Binding> & { changes: Change[]; removed?: KubeObject[]; waves?: number[][]; isFirst?: boolean };

function bound({ changes, removed = [], waves = [changes.map((_, index) => index)], isFirst, ...binding }: Case) {
  const steps = waves.map((wave, index): Step => {
    const keys = wave.map((one) => changes[one]!.key);
    return { type: "apply", keys, id: String(index), component: "", after: index ? [String(index - 1)] : [] };
  });
  const removals = removed.map((live) => {
    const { key, type } = change(live);
    return { key, type, live, id: { group: "", kind: live.kind, namespace: "prod", name: live.metadata.name } };
  });
  const plan = { changes: byKey(changes), removals: byKey(removals), steps } as Plan;
  const redactor = createRedactor();
  redactor.learn(changes.flatMap((one) => secretValuesOf(one.object)));
  return bindPlan(plan, {
    release: "shop",
    namespace: "prod",
    after: "1 (succeeded)",
    keyedBy: "record",
    digest: digesterFor("salt"),
    flags: {},
    generated: new Map(),
    mask: isFirst ? redactor.text : undefined,
    ...binding,
  });
}

const messages = (approved: Case, now: Case, isAutoscaled = false) =>
  staleProblems(bound(approved).plan, bound(now), () => isAutoscaled).map(({ message }) => message);

const live = stored(web({ args: ["x"] }));
const next = web({ image: "a:2", args: ["x"] });
const [settings, old] = [object("ConfigMap", "settings", { data: { a: "1" } }), stored(object("ConfigMap", "old"))];
const base = { changes: [change(next, live), change(settings)], removed: [old] };
const withLive = (edited: KubeObject) => ({ ...base, changes: [change(next, edited), change(settings)] });
const withManifest = (edited: KubeObject) => ({ ...base, changes: [change(edited, live), change(settings)] });
const scaled = withLive(withValue(live, ["spec", "replicas"], 5));

test.each<[string, Case, string]>([
  ["another cluster", { ...base, digest: digesterFor("other") }, "made for another cluster"],
  ["a later revision", { ...base, after: "2 (failed)" }, "and the release is at 2 (failed)"],
  ["a flag", { ...base, flags: { pruneData: true } }, "made without --prune-data"],
  ["other judging", { ...base, judging: { health: [{ match: {}, ready: "true" }] } }, "the health rules"],
  ["another order", { ...base, waves: [[0], [1]] }, "the steps are not those"],
  ["a changed manifest", withManifest(web({ image: "a:3", args: ["x"] })), "approved: spec.containers[web].image"],
  ["a dropped field", withManifest(web({ image: "a:2" })), "approved: spec.containers[web].args"],
  ["a hotfix", withLive(stored(web({ args: ["y"] }))), "since the plan: spec.containers[web].args"],
  ["a field removed by hand", withLive(stored(web())), "since the plan: spec.containers[web].args"],
  ["a count set by hand", scaled, "since the plan: spec.replicas"],
  ["a re-created object", withLive(stored(live, "2")), "deleted and created again"],
  ["an edit to what is removed", { ...base, removed: [{ ...old, data: { a: "1" } }] }, "since the plan: data.a"],
  ["one more removal", { ...base, removed: [old, stored(object("Pod", "p"))] }, "would remove it"],
  ["one removal fewer", { ...base, removed: [] }, "the plan removes it"],
  ["one object fewer", { ...base, changes: [change(next, live)] }, "not among the manifests"],
  ["one more object", { ...base, changes: [...base.changes, change(secret("abcdef"))] }, "not in the plan"],
  [
    "an object that has appeared",
    { ...base, changes: [change(next, live), change(settings, stored(settings))] },
    "was to create it",
  ],
])("%s makes a plan stale", (_, now, message) => {
  expect(messages(base, now)).toEqual([expect.stringContaining(message)]);
});

test("status, an autoscaler, the order of files and what is left alone do not", () => {
  const busy = withValue(live, ["metadata", "annotations", "cloud.google.com/neg-status"], "{}");
  expect(messages(base, withLive({ ...busy, status: { ready: 1 } }))).toEqual([]);
  const reporting = withValue(
    live,
    ["metadata", "annotations", "autoscaling.alpha.kubernetes.io/current-metrics"],
    "[]",
  );
  expect(messages(base, withLive(reporting))).toEqual([]);
  expect(messages(base, scaled, true)).toEqual([]);
  expect(messages(base, { ...base, changes: base.changes.toReversed() })).toEqual([]);
  const alone = (labels: object) => ({ changes: [change(next, stored(web({}, { labels })), "unchanged")] });
  expect(messages(alone({}), alone({ a: "b" }))).toEqual([]);
});

test("a removal that the plan kept stays kept, and may have gone", () => {
  const approved = { ...base, spared: new Set([change(old).key]) };
  expect(messages(approved, base)).toEqual([]);
  expect(keptByPlan(bound(approved).plan, bound(base))).toEqual(approved.spared);
  expect(messages(approved, { ...base, removed: [] })).toEqual([]);
});

describe("Secrets", () => {
  const app = (password: string, hash: string, tag = "1") => [
    change(secret(password, `login-${hash.repeat(10)}`)),
    change(
      web(
        { image: `a:${tag}`, args: [`db://me:${password}@db`] },
        { annotations: { "checksum/secret": hash.repeat(64) } },
      ),
    ),
  ];

  test("are bound by value once there is a salt, and nothing of them is in the file", () => {
    const changed = (value: string) => ({ changes: [change(secret(value))] });
    expect(messages(changed("hunter2"), changed("hunter3"))).toEqual([expect.stringContaining("data.password")]);
    expect(JSON.stringify(bound({ changes: app("hunter2", "b") }).plan)).not.toMatch(/hunter2|aHVudGVy|bbbbbb/);
  });

  test.each(["login-20d2fe5e", "shop-20d2fe5e-login", "login.20d2fe5e"])(
    "are not given away by the hash in %s",
    (name) => {
      const { objects } = bound({ changes: [change(secret("hunter2", name))] }).plan;
      expect(objects).toMatchObject([{ object: `Secret/${name.replace("20d2fe5e", "*")}` }]);
    },
  );

  test("leave no trace in a first plan, even for someone who has its key", () => {
    const [one, other] = [app("hunter2", "b"), app("swordfish", "c")].map(
      (changes) => bound({ changes, isFirst: true }).plan,
    );
    expect(one).toEqual(other);
    expect(one!.objects.map(({ byKeyAlone }) => byKeyAlone)).toEqual([
      ["data.password"],
      ["metadata.annotations.checksum/secret"],
    ]);
    const first = (tag: string) => ({ changes: app("hunter2", "b", tag), isFirst: true });
    expect(messages(first("1"), first("2"))).toEqual([expect.stringContaining("image")]);
  });
});

test("what two renderings disagree on is bound by its key alone, and the rest by value", () => {
  const render = (random: string, level: string) => [
    secret(`pw-${random}`),
    object("ConfigMap", "conf", { data: { file: `seed=${random}\nlevel=${level}` } }),
    object("Job", `migrate-${random}`),
  ];
  const run = (first: string, second: string, level = "info") => ({
    changes: render(first, level).map((one) => change(one)),
    generated: randomBetween(render(first, level), render(second, level)),
  });
  expect(messages(run("q1w2e", "r3t4y"), run("u5i6o", "p7a8s"))).toEqual([]);
  expect(messages(run("q1w2e", "r3t4y"), run("u5i6o", "p7a8s", "debug"))).toEqual([
    expect.stringContaining("data.file"),
  ]);
  expect(messages(run("q1w2e", "r3t4y"), run("fixed", "fixed"))).not.toEqual([]);
});

test("objects that share a generateName are told apart by their contents", () => {
  const task = (suffix: string, spec: string) =>
    change(object("Job", `run-${suffix}`, { spec }, { generateName: "run-" }));
  const approved = { changes: [task("bcdfg", "a"), task("hjklm", "b")] };
  expect(messages(approved, { changes: [task("npqrs", "b"), task("tvwxz", "a")] })).toEqual([]);
  expect(messages(approved, { changes: [task("npqrs", "a"), task("tvwxz", "a")] })).not.toEqual([]);
});

describe("the file", () => {
  const { plan } = bound(base);

  test.each<[unknown, string]>([
    [null, "not a saved plan"],
    [{ format: "1", plans: [plan] }, "not a saved plan"],
    [{ format: 2 }, "in format 2"],
    [{ format: 1, plans: [] }, "edited or damaged"],
    [{ format: 1, plans: [{ ...plan, flags: ["--prune-data"] }] }, "edited or damaged"],
    [{ format: 1, plans: [{ ...plan, objects: undefined }] }, "edited or damaged"],
  ])("refuses case %#", (value, message) => {
    expect(() => checkedPlans(value)).toThrow(message);
  });

  test("holds plans that may be named for environments", () => {
    const other = bound({ ...base, namespace: "staging" }).plan;
    const plans = checkedPlans(
      JSON.parse(JSON.stringify({ format: 1, plans: [other, { ...plan, environment: "eu" }] })),
    );
    expect(planFor(plans, "shop", "prod").environment).toBe("eu");
    expect(() => planFor(plans, "cart", "prod")).toThrow("the plan is for shop in staging, shop in prod");
  });
});
