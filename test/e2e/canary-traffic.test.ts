// Releases that are judged by their traffic, through a real Gateway and a real Prometheus.
import { atStep, canaryAnnotations, sharesIn, sizesIn } from "../support/canary.ts";
import { COUNTERS, countingApp, type Edge, httpRoute, openEdge } from "../support/edge.ts";
import { containerTest, expect, type Sandbox, service, until } from "../support/index.ts";
import { toYaml } from "../support/sandbox.ts";
import { ask, codesOf, ended, exits, historyOf, passes, statesOf } from "../support/verdicts.ts";

const ERRORS = { name: "errors", target: "Deployment/web", ...COUNTERS };
const HOME = { name: "home", target: "Deployment/web", http: { path: "/", port: "http" } };

/** Writes a project with these checks, and starts a command in it. */
function project(box: Sandbox, edge: Edge, checks: object[]) {
  return (app: object, ...words: string[]) => {
    box.file("app.yaml", toYaml([app, service(), httpRoute(edge)]));
    box.file("tiderun.yaml", {
      release: "app",
      sources: [{ files: ["app.yaml"] }],
      prometheus: edge.prometheus,
      checks,
    });
    return box.start([...(words.length > 0 ? words : ["deploy"]), "-o", "ndjson"]);
  };
}

const canaryApp = (version: string, steps: string, failing = 0) =>
  countingApp({ version, failing, annotations: canaryAnnotations(steps, "2s") });
const backendsIn = async ({ get }: Sandbox) =>
  (await get("gateway.networking.k8s.io/v1/HTTPRoute/web")).spec.rules[0].backendRefs;
const failuresIn = (answers: readonly any[]) => answers.filter(({ status }) => status !== 200);

containerTest(
  "a good canary loses no request, nor does an abort, and a bad one is caught and sent back",
  async ({ sandbox, skip }) => {
    const edge = await openEdge(sandbox, skip);
    const run = project(sandbox, edge, [ERRORS]);
    await passes(ended(run(canaryApp("v1", "25%:3s"))));
    const plain = await backendsIn(sandbox);
    const stream = await edge.stream({ rate: 15 });

    await passes(ended(run(canaryApp("v2", "25%:3s, hold"))));
    expect((await backendsIn(sandbox)).map(({ weight }) => weight)).toEqual([3, 1]);
    await passes(ask(sandbox, ["abort", "app"]));
    expect([await backendsIn(sandbox), await sizesIn(sandbox)]).toEqual([plain, { v1: 1 }]);

    const good = canaryApp("v3", "25%:3s, 50%:3s");
    expect((await passes(ended(run(good, "plan")))).traffic).toMatchObject([
      { routes: ["HTTPRoute/web"], steps: [{ share: 25, pods: 1 }, { share: 50 }], forecasts: [{ check: "errors" }] },
    ]);
    const deploying = run(good);
    const { checks, warnings } = await passes(ended(deploying));
    expect([sharesIn(deploying), warnings]).toEqual([[25, 50], []]);
    expect(checks).toMatchObject([{ name: "errors", state: "passing", new: { errors: 0 }, stable: { errors: 0 } }]);
    expect([await backendsIn(sandbox), await sizesIn(sandbox)]).toEqual([plain, { v3: 1 }]);
    const answers = await stream.stop();
    expect(failuresIn(answers)).toEqual([]);
    expect(new Set(answers.map(({ body }) => body.trim()))).toEqual(new Set(["v1", "v2", "v3"]));

    await edge.stream({ rate: 15 });
    const failed = await exits(1, ended(run(canaryApp("bad", "25%:1h", 1))));
    expect([codesOf(failed.problems), failed.rollback.outcome]).toEqual([["check-failed"], "succeeded"]);
    expect([await backendsIn(sandbox), await sizesIn(sandbox)]).toEqual([plain, { v3: 1 }]);
  },
);

containerTest(
  "silence is no pass: a canary goes back, a watch period ends unverified, and --skip-checks goes on",
  async ({ sandbox, skip }) => {
    const edge = await openEdge(sandbox, skip);
    const run = project(sandbox, edge, [ERRORS]);
    await passes(ended(run(countingApp())));

    const watched = await passes(
      ended(run(countingApp({ version: "v2", annotations: { "tiderun.dev/observe": "1s" } }))),
    );
    expect([statesOf(watched)["Deployment/web"], codesOf(watched.warnings)]).toEqual(["unverified", ["no-evidence"]]);

    const silent = await exits(1, ended(run(canaryApp("v3", "25%:1s"))));
    expect([codesOf(silent.problems), await sizesIn(sandbox)]).toEqual([["no-evidence"], { v2: 1 }]);

    const unreachable = project(sandbox, { ...edge, prometheus: { service: `${sandbox.namespace}/absent:9090` } }, [
      ERRORS,
    ]);
    expect(await exits(2, ended(unreachable(canaryApp("v3", "25%:1s"))))).toMatchObject({ resources: [] });
    await passes(ended(unreachable(canaryApp("v3", "25%:1s"), "deploy", "--skip-checks")));
    expect((await historyOf(sandbox)).map(({ skippedChecks }) => skippedChecks)).toEqual([
      undefined,
      undefined,
      undefined,
      true,
    ]);
  },
);

containerTest(
  "a rolling update is compared with the time before it, and blue-green is tried before its switch",
  async ({ sandbox, skip }) => {
    const edge = await openEdge(sandbox, skip);
    const run = project(sandbox, edge, [ERRORS]);
    await passes(ended(run(countingApp())));
    const stream = await edge.stream({ rate: 15 });

    await until(() => stream.answers.length > 150, { what: "traffic to compare with" });
    const blueGreen = countingApp({
      version: "bad",
      failing: 1,
      annotations: { "tiderun.dev/strategy": "blue-green" },
    });
    const tried = await exits(1, ended(project(sandbox, edge, [HOME])(blueGreen)));
    expect(codesOf(tried.problems)).toEqual(["check-failed"]);
    expect(failuresIn(stream.answers)).toEqual([]);

    const rolling = countingApp({ version: "bad", failing: 1, annotations: { "tiderun.dev/observe": "1h" } });
    const failed = await exits(1, ended(run(rolling)));
    expect([codesOf(failed.problems), failed.rollback.outcome, await sizesIn(sandbox)]).toEqual([
      ["check-failed"],
      "succeeded",
      { v1: 1 },
    ]);
  },
);

containerTest("abort stops a canary in the middle of a step, from elsewhere", async ({ sandbox, skip }) => {
  const edge = await openEdge(sandbox, skip);
  const run = project(sandbox, edge, []);
  await passes(ended(run(canaryApp("v1", "50%:1h"))));
  const stream = await edge.stream({ rate: 10 });
  const running = run(canaryApp("v2", "50%:1h"));
  await atStep(running, 1);
  await until(() => stream.answers.some(({ body }) => body.trim() === "v2"));

  await passes(ask(sandbox, ["abort", "app"]));
  expect((await running.exited).code).not.toBe(0);
  expect([(await backendsIn(sandbox)).length, await sizesIn(sandbox)]).toEqual([1, { v1: 1 }]);
  expect(failuresIn(await stream.stop())).toEqual([]);
});

containerTest(
  "two canaries behind one route are replaced with no request lost, and borrow their Services' labels",
  async ({ sandbox, skip, deploy, list }) => {
    const edge = await openEdge(sandbox, skip);
    const names = ["web", "api"];
    const both = (version: string) => [
      ...names.map((name) => countingApp({ name, version, annotations: canaryAnnotations("50%:1s, hold", "2s") })),
      ...names.map((name) => ({ ...service({ name }), metadata: { name, labels: { monitored: "yes" } } })),
      httpRoute(edge, { spec: { rules: [{ backendRefs: names.map((name) => ({ name, port: 80 })) }] } }),
    ];
    const monitored = async () => (await list("Service", "monitored=yes")).length;
    await passes(deploy(both("v1")));
    await passes(deploy(both("v2")));
    const stream = await edge.stream({ rate: 10 });
    await passes(deploy(both("v3")));
    expect([(await backendsIn(sandbox)).length, await monitored()]).toEqual([4, 4]);
    await passes(ask(sandbox, ["promote", "app"]));
    expect([(await backendsIn(sandbox)).length, await monitored()]).toEqual([2, 2]);
    expect(failuresIn(await stream.stop())).toEqual([]);
  },
);
