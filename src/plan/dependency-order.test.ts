import { describe, expect, test } from "vitest";
import { claim, configMap, deployment, job, secret, service, statefulSet } from "../../test/support/manifests.ts";
import { changesOf, deployed, named, planOf } from "../../test/support/recorded.ts";
import { checkAnnotations } from "../model/annotations.ts";
import { declaredBy } from "../model/dependencies.ts";
import { idOf, keyOf, nameOf } from "../model/object.ts";
import { blueGreen } from "../strategies/versions/steps.ts";
import { deletionWaves } from "./deletion-order.ts";
import { dependencyHint } from "./dependency-hint.ts";
import { cycleProblems } from "./dependency-order.ts";
import { awaitedBy, dependencyOn } from "./dependency-waits.ts";
import { exemptionsOf } from "./exemptions.ts";
import { orderPlan, STANDARD_ORDER } from "./order.ts";

const OURS = "tiderun.dev/depends-on";
const CLI_UTILS = "config.kubernetes.io/depends-on";
const WAVE = "argocd.argoproj.io/sync-wave";
const RBAC = "rbac.authorization.k8s.io/v1";

const marked = (object, annotations) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } },
});
const after = (object, names) => marked(object, { [OURS]: names });
const inWave = (object, wave) => marked(object, { [WAVE]: String(wave) });
const inStage = (object, stage) => marked(object, { "tiderun.dev/stage": stage });
const reads = (name) => ({ container: { envFrom: [{ configMapRef: { name } }] } });
const widget = (name = "w") => named("example.com/v1", "Widget", name);

const crd = named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", {
  spec: {
    group: "example.com",
    names: { kind: "Widget", plural: "widgets" },
    versions: [{ name: "v1", served: true }],
  },
});
const operator = [
  deployment({ name: "operator", pod: { serviceAccountName: "operator" } }),
  named("v1", "ServiceAccount", "operator"),
  named(RBAC, "Role", "operator", { rules: [{ apiGroups: ["example.com"] }] }),
  named(RBAC, "RoleBinding", "operator", {
    roleRef: { kind: "Role", name: "operator" },
    subjects: [{ kind: "ServiceAccount", name: "operator" }],
  }),
];
const webhook = (namespace) =>
  named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "check", {
    webhooks: [{ clientConfig: { service: { name: "operator", namespace } }, rules: [{ apiGroups: ["example.com"] }] }],
  });
const NAMESPACE = changesOf([configMap()])[0].object.metadata.namespace;

/** Whether the write of `later` waits for a step of this type on `earlier`. Both are keys or `Kind/name`. */
function waits({ steps, changes }, later, type, earlier) {
  const has = (step, name) => step.keys?.some((key) => key === name || nameOf(changes[key].object) === name);
  const ids = new Set(steps.find((step) => step.type === "apply" && has(step, later)).after);
  for (const id of ids) for (const next of steps.find((step) => step.id === id).after) ids.add(next);
  return steps.some((step) => ids.has(step.id) && step.type === type && has(step, earlier));
}

const stagesOf = ({ changes, stages }) =>
  Object.values(changes).map(({ key, object }) => `${stages[key]} ${nameOf(object)}`);
const removalsOf = (manifests) =>
  changesOf(manifests).map(({ key, object, type }) => ({ key, id: idOf(object), type, live: object }));
const deletionsOf = (manifests) =>
  deletionWaves(removalsOf(manifests)).map((wave) => wave.map(({ id }) => nameOf(id)).join(" "));

describe("the annotations", () => {
  test.each([
    [OURS, "StatefulSet/db", [{ kind: "StatefulSet", name: "db" }]],
    [OURS, " data/service/db ,\nJob/a.b,", [{ namespace: "data", kind: "service" }, { name: "a.b" }]],
    [OURS, "Cluster.postgresql.cnpg.io/db", [{ kind: "Cluster", group: "postgresql.cnpg.io" }]],
    [OURS, "ClusterRole/system:view", [{ name: "system:view" }]],
    [OURS, "", []],
    [CLI_UTILS, "apps/namespaces/data/StatefulSet/db", [{ group: "apps", namespace: "data", name: "db" }]],
    [CLI_UTILS, "/namespaces/a/Secret/s,/Namespace/a", [{ group: "" }, { kind: "Namespace", namespace: undefined }]],
  ])("%s: %j", (key, value, refs) => {
    const object = marked(job(), { [key]: value });
    expect(declaredBy(object)).toMatchObject(refs);
    expect(checkAnnotations({ object })).toEqual({ problems: [], warnings: [] });
  });

  test.each(["db", "a/b/c/d", "Job/", "Job/a Job/b", "Job/..", "Job/a, none"])("ours refuses %j", (value) => {
    expect(checkAnnotations({ object: after(job(), value) }).problems).toMatchObject([{ code: "invalid-annotation" }]);
  });

  test("another tool's bad value is only a warning", () => {
    const object = marked(job(), { [CLI_UTILS]: "db", [WAVE]: "early" });
    const warnings = [{ code: "ignored-annotation" }, { code: "ignored-annotation" }];
    expect(checkAnnotations({ object })).toMatchObject({ problems: [], warnings });
  });

  test("`none` turns the other tools' off", () => {
    const theirs = { [CLI_UTILS]: `apps/namespaces/${NAMESPACE}/StatefulSet/db`, [WAVE]: "3" };
    const waitsForDb = (more) =>
      waits(
        planOf(changesOf([marked(job(), { ...theirs, ...more }), statefulSet()])),
        "Job/migrate",
        "await",
        "StatefulSet/db",
      );
    expect([waitsForDb({}), waitsForDb({ [OURS]: "none" })]).toEqual([true, false]);
  });
});

describe("dependencies", () => {
  const migrate = after(inStage(job(), "before"), "StatefulSet/db");

  test("a database moves ahead of its migration with its Service, and nothing else does", () => {
    const db = statefulSet(reads("tuning"));
    const tuning = inStage(configMap({ name: "tuning" }), "main");
    const plan = planOf(changesOf([deployment(), service(), migrate, db, service({ name: "db" }), tuning, secret()]));
    expect(stagesOf(plan)).toEqual([
      "config Secret/credentials",
      "before ConfigMap/tuning",
      "before Service/db",
      "before StatefulSet/db",
      "before Job/migrate",
      "main Deployment/web",
      "main Service/web",
    ]);
    expect(waits(plan, "Job/migrate", "await", "StatefulSet/db")).toBe(true);
    expect(waits(plan, "StatefulSet/db", "apply", "Service/db")).toBe(true);
    expect(waits(plan, "Deployment/web", "await", "Job/migrate")).toBe(true);
  });

  test("a custom resource takes along its operator, the operator's rights and its webhook", () => {
    const early = after(configMap(), "Widget/w");
    const all = [early, widget(), crd, ...operator, service({ name: "operator" }), webhook(NAMESPACE), deployment()];
    const plan = planOf(changesOf(all));
    expect(waits(plan, "ConfigMap/settings", "await", "Widget/w")).toBe(true);
    expect(waits(plan, "Widget/w", "await", "ValidatingWebhookConfiguration/check")).toBe(true);
    expect(waits(plan, "ValidatingWebhookConfiguration/check", "await", "Deployment/operator")).toBe(true);
    expect(waits(plan, "Deployment/operator", "apply", "RoleBinding/operator")).toBe(true);
    expect(stagesOf(plan).at(-1)).toBe("main Deployment/web");
  });

  test("an app may depend on a custom resource that follows a webhook", () => {
    const all = [
      after(deployment(), "Widget/w"),
      widget(),
      ...operator,
      service({ name: "operator" }),
      webhook(NAMESPACE),
    ];
    const plan = planOf(changesOf(all));
    expect(waits(plan, "Deployment/web", "await", "Widget/w")).toBe(true);
    expect(waits(plan, "Widget/w", "await", "Deployment/operator")).toBe(true);
  });

  test("a Service stands for its workloads, but not for the dependent itself", () => {
    const all = [after(deployment(), "service/db"), after(statefulSet(), "Service/db"), service({ name: "db" })];
    expect(cycleProblems(changesOf(all))).toEqual([]);
    expect(waits(planOf(changesOf(all)), "Deployment/web", "await", "StatefulSet/db")).toBe(true);
  });

  test("a version of a Deployment answers to the plain name, and traffic is pinned before it moves ahead", () => {
    const version = marked(deployment({ name: "web-1a2b" }), { "tiderun.dev/version-of": "web" });
    const pin = { type: "route", keys: [], routes: [], fallback: [] };
    const strategies = [{ ...blueGreen, work: () => ({ beforeMain: [pin] }) }];
    const plan = planOf(changesOf([after(migrate, "Deployment/web"), version]), [], {}, { strategies });
    expect(waits(plan, "Job/migrate", "await", "Deployment/web-1a2b")).toBe(true);
    expect(plan.steps[0].type).toBe("route");
  });

  test("--no-wait keeps the wait that a write depends on, and a Job that is depended on must finish", () => {
    const plan = planOf(changesOf([after(deployment(), "Job/migrate"), job()]), [], { wait: false });
    expect(plan.steps.map(({ type }) => type)).toEqual(["apply", "await", "apply"]);
    expect(Object.values(plan.changes).map(({ isPrerequisite }) => isPrerequisite)).toEqual([true, undefined]);
  });

  const cycle = [
    after(deployment(), "StatefulSet/db"),
    after(statefulSet(), "Job/migrate"),
    after(job(), "Deployment/web"),
  ];

  test.each([
    [cycle, "Deployment/web → StatefulSet/db → Job/migrate → Deployment/web"],
    [[after(job(), "Job/migrate")], "Job/migrate → Job/migrate"],
  ])("a cycle is refused with its path", (manifests, path) => {
    expect(cycleProblems(changesOf(manifests))).toMatchObject([
      { code: "dependency-cycle", message: `these dependencies form a cycle: ${path}` },
    ]);
  });

  test("a rollback that mixes revisions into a cycle still writes everything", () => {
    const { steps } = planOf(changesOf(cycle), [], { awaitsUnchanged: false });
    expect(steps.flatMap(({ type, keys }) => (type === "apply" ? keys : []))).toHaveLength(3);
  });

  test.each([
    [{ keepsGoing: true }, true],
    [{ awaitsUnchanged: false }, false],
  ])("under %j, whether a dependency that is judged and not written is waited for", (policy, expected) => {
    const [db, web] = changesOf([statefulSet(), after(deployment(), "StatefulSet/db")]);
    const { steps } = planOf([{ ...db, action: "unchanged", write: false, awaited: true }, web], [], policy);
    expect(steps[0].type).toBe(expected ? "await" : "apply");
  });

  test.each([
    ["judged in this deploy", statefulSet(), { differsFromLastGood: true }, []],
    ["unchanged", statefulSet(), {}, [{ enough: "serves" }]],
    ["unchanged, with no health", configMap(), {}, []],
    ["not to be waited for", marked(statefulSet(), { "tiderun.dev/wait": "false" }), {}, []],
    ["a task that has run and gone", job(), { live: undefined }, []],
  ])("a dependency that is %s", (_, manifest, more, expected) => {
    const [found, web] = changesOf([manifest, deployment()], deployed([manifest]));
    const all = new Map([[found.key, { ...found, ...more }]]);
    const dependent = { ...web, dependencies: [dependencyOn(found)] };
    expect(awaitedBy(dependent, new Set(all.keys()), all)).toMatchObject(expected);
    expect(awaitedBy({ ...dependent, write: false }, new Set(all.keys()), all)).toEqual([]);
  });

  function addonsPlan(bothWays) {
    const [web, db] = changesOf([deployment(), statefulSet()]);
    const parts = [
      { name: "web", changes: [{ ...web, dependencies: [dependencyOn(db)] }], removals: [] },
      { name: "db", changes: [{ ...db, dependencies: bothWays ? [dependencyOn(web)] : [] }], removals: [] },
    ];
    return orderPlan({ forgotten: [], skipped: [] }, parts, { order: STANDARD_ORDER, strategies: [], policy: {} });
  }

  test("one add-on waits for the verdict on another's object, and two may not wait for each other", () => {
    expect(addonsPlan(false).steps.map(({ component, type }) => `${component} ${type}`)).toEqual([
      "db apply",
      "db await",
      "web await-dependencies",
      "web apply",
      "web await",
    ]);
    expect(() => addonsPlan(true)).toThrow("db waits for Deployment/web; web waits for StatefulSet/db");
  });
});

test("a rollback keeps the new dependency of an object that stays, unless that is what failed", () => {
  const written = changesOf([after(widget(), "Deployment/web"), deployment()]).map(({ key, object }) => ({
    key,
    live: object,
  }));
  const reasonGiven = (failed) =>
    exemptionsOf({
      written,
      untouched: [],
      claimOwners: new Map(),
      failed: new Set(failed),
      brokenByRollback: new Map(),
    }).get(written[1].key);
  expect(reasonGiven([])).toBe("Widget/w stays, and needs it");
  expect(reasonGiven([written[1].key])).toBeUndefined();
});

describe("sync waves", () => {
  test("each wave is ready before the next, and config joins its wave", () => {
    const plan = planOf(
      changesOf([deployment(), inWave(job(), -1), inWave(statefulSet(), -2), inWave(configMap(), 1), secret()]),
    );
    expect(stagesOf(plan).map((line) => line.split("/")[1])).toEqual([
      "credentials",
      "db",
      "migrate",
      "web",
      "settings",
    ]);
    expect(waits(plan, "Job/migrate", "await", "StatefulSet/db")).toBe(true);
    expect(waits(plan, "ConfigMap/settings", "await", "Deployment/web")).toBe(true);
  });

  test.each([
    ["config that an earlier wave reads", inWave(configMap(), 5), deployment(reads("settings")), "Deployment/web"],
    ["config that a migration reads", inWave(configMap(), 5), inStage(job(reads("settings")), "before"), "Job/migrate"],
    ["a migration in a later wave", inWave(inStage(job(), "before"), 5), deployment(), "Deployment/web"],
  ])("%s still comes first", (_, first, second, name) => {
    const plan = planOf(changesOf([first, second, statefulSet()]));
    const order = stagesOf(plan).map((line) => line.split(" ")[1]);
    expect(order.indexOf(nameOf(first))).toBeLessThan(order.indexOf(name));
    expect(waits(plan, name, "apply", nameOf(first))).toBe(true);
  });

  test("a webhook does not come before its server", () => {
    const all = [inWave(operator[0], 2), service({ name: "operator" }), webhook(NAMESPACE)];
    expect(waits(planOf(changesOf(all)), "ValidatingWebhookConfiguration/check", "await", "Deployment/operator")).toBe(
      true,
    );
  });
});

describe("deletion", () => {
  test.each([
    [
      [after(inStage(job(), "before"), "StatefulSet/db"), statefulSet(), configMap()],
      ["Job/migrate", "StatefulSet/db", "ConfigMap/settings"],
    ],
    [
      [after(deployment(), "Widget/w"), widget(), operator[0]],
      ["Deployment/web", "Widget/w", "Deployment/operator"],
    ],
    [
      [
        after(claim(), "StatefulSet/db"),
        statefulSet(),
        deployment({ pod: { volumes: [{ name: "d", persistentVolumeClaim: { claimName: "data" } }] } }),
      ],
      ["Deployment/web", "PersistentVolumeClaim/data", "StatefulSet/db"],
    ],
    [
      [inWave(statefulSet(), -1), widget(), inWave(deployment(), 1)],
      ["Deployment/web", "Widget/w", "StatefulSet/db"],
    ],
  ])("reverses the order %#", (manifests, waves) => {
    expect(deletionsOf(manifests)).toEqual(waves);
  });

  test("an operator in a later wave outlasts its custom resource", () => {
    expect(deletionsOf([crd, widget(), inWave(operator[0], 1), ...operator.slice(1)]).slice(0, 2)).toEqual([
      "Widget/w",
      "Deployment/operator",
    ]);
  });
});

describe("the hint for a task that runs before its database", () => {
  const hintFor = (task, ...more) => {
    const changes = changesOf([task, statefulSet(), service({ name: "db" }), ...more]);
    return dependencyHint(changes[0].object, new Map(changes.map((one) => [one.key, one])), () => true);
  };

  test.each([
    "psql -h db",
    "postgres://u@db:5432/x",
    `db.${NAMESPACE}.svc.cluster.local`,
    "db-0.db",
    "$DB_SERVICE_HOST",
  ])("it is given for %s", (script) =>
    expect(hintFor(job({ script }))).toContain("annotate it tiderun.dev/depends-on: StatefulSet/db"),
  );
  test.each(["mydb", "db.example.com", "db-old", "data.db"])("it is not given for %s", (script) => {
    expect(hintFor(job({ script }))).toBeUndefined();
  });
  test("the name may be in a Secret", () => {
    const task = job({ container: { envFrom: [{ secretRef: { name: "credentials" } }] } });
    expect(hintFor(task, secret({ data: { url: "postgres://u:hunter2@db/x" } }))).toMatch(/^It names Service\/db, but/);
  });
});

test("for any manifests without a cycle, each is written once, after its dependencies, and deleted before them", () => {
  let seed = 15;
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  for (let round = 0; round < 100; round++) {
    const pool = [
      [crd, widget(), ...operator, service({ name: "operator" }), webhook(NAMESPACE), configMap(), claim()],
      [deployment(reads("settings")), service(), statefulSet(), service({ name: "db" }), job(reads("settings"))],
    ].flat();
    const chosen = [];
    for (let count = 3 + random(pool.length - 2); count > 0; count--)
      chosen.push(...pool.splice(random(pool.length), 1));
    const pairs = [];
    const manifests = chosen.map((plain, index) => {
      let object = random(4) === 0 ? inWave(plain, random(5) - 2) : plain;
      if (random(4) === 0) object = inStage(object, ["config", "before", "main", "after"][random(4)]);
      const earlier = chosen.slice(0, index).filter(() => random(6) === 0);
      pairs.push(...earlier.map((one) => [nameOf(object), nameOf(one)]));
      return earlier.length > 0 ? after(object, earlier.map(nameOf).join()) : object;
    });

    const changes = changesOf(manifests.toReversed());
    const plan = planOf(changes, [], { wait: round % 2 === 0 });
    const written = plan.steps.flatMap(({ type, keys }) => (type === "apply" ? keys : []));
    expect(written.toSorted(), `round ${round}`).toEqual(changes.map(({ object }) => keyOf(object)).toSorted());
    const ids = plan.steps.map(({ id }) => id);
    expect(plan.steps.every((step, index) => step.after.every((id) => ids.indexOf(id) < index))).toBe(true);
    const shown = stagesOf(plan).map((line) => line.split(" ")[1]);
    const deletions = deletionsOf(manifests);
    const deletedAt = (name) => deletions.findIndex((wave) => wave.split(" ").includes(name));
    for (const [dependent, dependency] of pairs) {
      const where = `round ${round}: ${dependent} after ${dependency}`;
      expect(waits(plan, dependent, "await", dependency), where).toBe(true);
      expect(shown.indexOf(dependent), where).toBeGreaterThan(shown.indexOf(dependency));
      expect(deletedAt(dependent), where).toBeLessThan(deletedAt(dependency));
    }
  }
});
