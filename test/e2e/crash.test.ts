// Kills a command after one of its writes, and checks that the next deploy puts everything right.
// A seeded sample of the writes is tried, or all of them with TIDERUN_CRASH_POINTS=all.
import { createHash } from "node:crypto";
import { type TestContext, test } from "vitest";
import { AUTOSCALER, canary, selectedBy, sizesIn } from "../support/canary.ts";
import type { Seen } from "../support/fault-proxy.ts";
import {
  app,
  expectServing,
  failingJob,
  hastenLapse,
  isRenewal,
  namesOf,
  newTrial,
  runsOf,
  SEED,
  type Trial,
} from "../support/fault-trial.ts";
import {
  claim,
  configMap,
  deployment,
  expect,
  type Json,
  secret,
  service,
  succeeds,
  toYaml,
} from "../support/index.ts";

const ALL = process.env.TIDERUN_CRASH_POINTS === "all";
const SAMPLE = 2;

const ITS_OWN = "applyset.kubernetes.io/part-of";
const DEPLOY = ["deploy", "app", "-f", "-"];
const extras = [deployment({ name: "extra" }), service({ name: "extra" }), secret({ name: "extra" }), claim()];

/** `past` are deployed first. `aim` is the version that the command would have ended on. */
type Scenario = { past: Json[][]; args: string[]; input?: Json[]; code: number; aim: string };
const SCENARIOS: Record<string, Scenario> = {
  "first deploy": { past: [], args: DEPLOY, input: app("v1"), code: 0, aim: "v1" },
  deploy: { past: [app("v1")], args: DEPLOY, input: app("v2"), code: 0, aim: "v2" },
  "failing deploy": { past: [app("v1")], args: DEPLOY, input: [...app("v2"), failingJob()], code: 1, aim: "v1" },
  rollback: { past: [app("v1"), app("v2")], args: ["rollback", "app"], code: 0, aim: "v1" },
  prune: { past: [[...app("v1"), ...extras]], args: DEPLOY, input: app("v1"), code: 0, aim: "v1" },
};

/** Writes that are sent together may be stored in any order, and the next deploy may bring something else. */
const VARIANTS = [
  { order: "as sent", next: "another version" },
  { order: "reversed", next: "the same version" },
] as const;
type Variant = (typeof VARIANTS)[number];

/** Says whether to kill the command, given the writes that are stored so far, such as `PUT /secrets/tiderun.app`. */
type CrashPoint = (stored: string[]) => boolean;
const NEVER: CrashPoint = () => false;
const listsRevision = (write: string) => write === "PUT /secrets/tiderun.app";
const storesManifests = (write: string) => /^PATCH \/secrets\/tiderun\.app\..*v\d+\.\d+$/.test(write);

/** Lets the command's writes through one at a time, and kills it at `isDue`. Resolves to those that were stored. */
async function runUntil(
  trial: Trial,
  scenario: Scenario,
  { order }: { order: string },
  isDue: CrashPoint,
): Promise<string[]> {
  const { proxy } = trial;
  const stored: string[] = [];
  const waiting: { request: Seen; pass: () => void }[] = [];
  let passing: Seen | undefined;
  const turns = setInterval(() => {
    if (isDue(stored) || (passing && !passing.status)) return;
    const turn = order === "reversed" ? waiting.pop() : waiting.shift();
    passing = turn?.request;
    turn?.pass();
  }, 25);
  let isOver = false;
  const counts = (request: Seen) => !isOver && request.write && !isRenewal(request);
  proxy.rewrite((request) => counts(request) && new Promise<void>((pass) => waiting.push({ request, pass })));
  proxy.afterWrite(async (request) => {
    if (!counts(request)) return;
    stored.push(`${request.method} ${request.path.split(trial.namespace)[1]}`);
    if (!isDue(stored)) return;
    running.signal("SIGKILL");
    await running.exited;
  });

  const running = trial.start([...scenario.args, ...trial.via], { input: toYaml(scenario.input ?? "") });
  const { code, stderr } = await running.exited;
  clearInterval(turns);
  isOver = true;
  expect(code, stderr).toBe(isDue === NEVER ? scenario.code : null);
  return stored;
}

async function prepared(context: TestContext, { past }: Scenario): Promise<Trial> {
  const trial = await newTrial(context);
  await trial.apply(configMap({ name: "bystander" }));
  for (const manifests of past) await succeeds(trial.start(DEPLOY, { input: toYaml(manifests) }));
  return trial;
}

async function uidsOf(trial: Trial, references: string[]): Promise<Record<string, string>> {
  const objects = await Promise.all(references.map(trial.get));
  return Object.fromEntries(objects.filter(Boolean).map(({ kind, metadata }) => [kind, metadata.uid]));
}

/** Resolves to the writes that were stored before the kill. */
async function crashAndRecover(
  trial: Trial,
  scenario: Scenario,
  variant: Variant,
  point: CrashPoint,
): Promise<string[]> {
  const lasting = [
    "ConfigMap/bystander",
    "Secret/credentials",
    "Service/web",
    "Deployment/web",
    "PersistentVolumeClaim/data",
  ];
  const before = await uidsOf(trial, lasting);
  const stored = await runUntil(trial, scenario, variant, point);
  await hastenLapse(trial);

  const version = variant.next === "the same version" ? scenario.aim : "v9";
  const { code, stderr, result } = await trial.deploy(app(version), ...trial.via);
  expect(code, stderr).toBe(0);
  await expectServing(trial, version);
  expect(await uidsOf(trial, lasting)).toMatchObject(before);
  if (variant.next === "the same version" && scenario.code === 0) expect(runsOf(trial, "migrate")).toBeLessThan(2);

  const kinds = ["ConfigMap", "Secret", "Service", "Deployment", "Job"];
  const owned = await Promise.all(kinds.map((kind) => namesOf(trial, kind, ITS_OWN)));
  expect(owned).toEqual([[`only-${version}`, "settings"], ["credentials"], ["web"], ["web"], ["migrate"]]);
  expect(await namesOf(trial, "Lease")).toEqual([]);

  // No record is orphaned, and the revision that is live can be returned to.
  const history: Json[] = JSON.parse(await succeeds(trial.start(["history", "app", "-o", "json"])));
  const parts = await namesOf(trial, "Secret", "tiderun.dev/record=contents");
  const recorded = parts.map((name) => Number(/\.v(\d+)\.\d+$/.exec(name)?.[1]));
  expect(history.map(({ revision }) => revision)).toEqual(expect.arrayContaining(recorded));
  expect(history.filter(({ outcome }) => outcome === "deploying")).toEqual([]);
  const manifests = await succeeds(trial.start(["history", "app", "--revision", String(result.revision)]));
  expect(manifests).toContain(`only-${version}`);
  return stored;
}

/** Tries a kill after each of the writes, in each variant, or a seeded sample of those. */
async function tryCrashes<V extends { order: string; next: string }>(
  context: TestContext,
  name: string,
  writes: string[],
  variants: readonly V[],
  crash: (variant: V, point: CrashPoint) => Promise<void>,
): Promise<void> {
  const rank = (label: string) => createHash("sha256").update(`${SEED} ${name} ${label}`).digest("hex");
  const crashes = variants.flatMap((variant) =>
    writes.map((_, index) => {
      const label = `killed after write ${index + 1} of ${writes.length}, ${variant.order}, then ${variant.next}`;
      return { variant, point: (stored: string[]) => stored.length > index, label };
    }),
  );
  const sample = crashes.toSorted((a, b) => rank(a.label).localeCompare(rank(b.label))).slice(0, SAMPLE);
  const failures: string[] = [];
  for (const { variant, point, label } of ALL ? crashes : sample)
    await crash(variant, point).catch((error: Error) => failures.push(`${label}: ${error.message}`));
  expect(failures, `the writes as sent:\n${writes.join("\n")}\n`).toEqual([]);
  await context.annotate(`${(ALL ? crashes : sample).length} of ${crashes.length} crashes tried`);
}

test.concurrent.for(Object.keys(SCENARIOS))(
  "a %s that is killed is put right by the next deploy",
  { timeout: ALL ? 3_600_000 : 600_000 },
  async (name, context) => {
    const scenario = SCENARIOS[name]!;
    const writes = await runUntil(await prepared(context, scenario), scenario, VARIANTS[0], NEVER);
    expect(writes.length).toBeGreaterThan(7);

    await tryCrashes(context, name, writes, VARIANTS, async (variant, point) => {
      await crashAndRecover(await prepared(context, scenario), scenario, variant, point);
    });
  },
);

test.concurrent(
  "a deploy that is killed with its revision listed, and the manifests not yet stored, is put right",
  async (context) => {
    const trial = await prepared(context, SCENARIOS.deploy!);
    const stored = await crashAndRecover(trial, SCENARIOS.deploy!, VARIANTS[1], (writes) => writes.some(listsRevision));
    expect(stored.filter(storesManifests)).toEqual([]);
  },
);

test.concurrent("a deploy that is killed as it drops the oldest revision leaves no record behind", async (context) => {
  const past = Array.from({ length: 10 }, (_, index) => [configMap({ data: { version: `v${index}` } })]);
  const scenario = { ...SCENARIOS.deploy!, past };
  const trial = await prepared(context, scenario);
  // Until the kill, and so that it comes first, the oldest revision's manifests are out of reach.
  const mend = trial.proxy.inject({ when: ({ path }) => path.endsWith(".v1.1"), fault: "lose-request" });
  const stored = await crashAndRecover(trial, scenario, VARIANTS[0], (writes) => {
    const isRecorded = writes.some(listsRevision) && writes.some(storesManifests);
    if (isRecorded) mend();
    return isRecorded;
  });
  expect(stored.filter((write) => write.startsWith("DELETE"))).toEqual([]);
});

const canaryApp = (version: string) => [canary("33%:1s", { version, replicas: 2 }), service(), AUTOSCALER];

test.concurrent.for([
  { order: "as sent", next: "the same version", ends: "v2" },
  { order: "reversed", next: "another version", ends: "v3" },
  { order: "as sent", next: "a rollback", ends: "v1" },
])(
  "a canary that is killed still answers, and is put right by $next",
  { timeout: ALL ? 3_600_000 : 600_000 },
  async (variant, context) => {
    const scenario = { past: [canaryApp("v1")], args: DEPLOY, input: canaryApp("v2"), code: 0, aim: "v2" };
    const writes = await runUntil(await prepared(context, scenario), scenario, variant, NEVER);

    await tryCrashes(context, "canary", writes, [variant], async ({ ends }, point) => {
      const trial = await prepared(context, scenario);
      await runUntil(trial, scenario, variant, point);
      const [selected, sizes] = [await selectedBy(trial), await sizesIn(trial)];
      expect(selected.map((version) => sizes[version])).toContain(2);

      await hastenLapse(trial);
      const { code, stderr } = await (ends === "v1"
        ? trial.tiderun(["rollback", "app"])
        : trial.deploy(canaryApp(ends)));
      // With no revision stored yet, there is nothing to roll back.
      if (!stderr.includes("revision-not-found")) expect(code, stderr).toBe(0);
      expect([await sizesIn(trial), await selectedBy(trial)]).toEqual([{ [ends]: 2 }, [ends]]);
      const [{ metadata }] = await trial.list("Deployment");
      const { spec } = await trial.get("HorizontalPodAutoscaler/web");
      expect([spec.minReplicas, spec.scaleTargetRef.name]).toEqual([1, metadata.name]);
      expect(await namesOf(trial, "Service")).toEqual(["web", metadata.name, "web-preview"]);
    });
  },
);
