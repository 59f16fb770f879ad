// Whole deploys through a proxy that misbehaves. Each fault meets a good deploy, and then a bad one.
import { test } from "vitest";
import { QUOTA_CONFLICT, type Seen } from "../support/fault-proxy.ts";
import type { Fault, Stop } from "../support/fault-rules.ts";
import {
  app,
  expectServing,
  failingJob,
  isRenewal,
  namesOf,
  newTrial,
  runsOf,
  stagedJob,
  type Trial,
  writesTo,
} from "../support/fault-trial.ts";
import { expect, until } from "../support/index.ts";

const STOPS: Stop[] = ["end", "cut", "expire"];
const fleeting = (version: string) =>
  stagedJob("before", { name: "once", version, spec: { ttlSecondsAfterFinished: 0 } });
const afterEachWrite = ({ proxy }: Trial, act: () => unknown) =>
  proxy.afterWrite((request) => request.path.includes("/leases") || act());
const faulted = ({ proxy }: Trial) => proxy.requests.filter(({ fault }) => fault);

/**
 * Each write meets the fault the first time that it is stored. A lease never has the same body twice, so its writes take
 * turns. So do writes that the server refuses, or a deploy that finds the lock held would never hear of it.
 */
function everyWrite(fault: Fault) {
  return (trial: Trial) => {
    const { proxy } = trial;
    const isDue = (request: Seen) => {
      const alike = proxy.requests.filter(
        ({ write, method, path, served }) => write && served && method === request.method && path === request.path,
      );
      const stored = alike.filter(({ served }) => served! < 300);
      if (alike.at(-1)?.fault && alike.at(-1) !== stored.at(-1)) return false;
      return isRenewal(request) ? !stored.at(-1)?.fault : !stored.some(({ body }) => body === request.body);
    };
    proxy.inject({ when: (request) => request.write && isDue(request), fault });
    return () => {
      const kinds = faulted(trial).map(({ method, path }) => `${method} ${path.split(`${trial.namespace}/`)[1]}`);
      for (const kind of [
        /^POST leases/,
        /^DELETE leases/,
        /^POST secrets/,
        /^PUT secrets/,
        /^PATCH secrets\/.*\.v\d/,
        /^PATCH deployments/,
        /^PATCH jobs/,
        /^DELETE jobs/,
        /^DELETE configmaps/,
      ])
        expect(kinds).toContainEqual(expect.stringMatching(kind));
    };
  };
}

/** Each sets its fault up, and returns the check that it was really met. */
const FAULTS: Record<string, (trial: Trial) => () => void> = {
  "429, 500 and 503 on one request in five"(trial) {
    for (const status of [429, 500, 503]) trial.proxy.inject({ chance: 0.072, fault: { status } });
    return () => expect(new Set(faulted(trial).map(({ status }) => status))).toEqual(new Set([429, 500, 503]));
  },
  "a quota's 409 on one write in three"(trial) {
    trial.proxy.inject({
      when: ({ method }) => ["POST", "PUT", "PATCH"].includes(method),
      chance: 0.33,
      fault: QUOTA_CONFLICT,
    });
    return () => expect(faulted(trial).length).toBeGreaterThan(5);
  },
  "a lost reply to every write": everyWrite("lose-reply"),
  "a 504 for every write that is stored": everyWrite({ status: 504, stored: true }),
  ...Object.fromEntries(
    STOPS.map((stop) => [
      `watches that ${stop === "cut" ? "are cut" : stop} at each write, and every three seconds`,
      (trial: Trial) => {
        let stopped = 0;
        trial.proxy.inject({ when: ({ watch }) => watch, fault: { stop, after: 3000 } });
        afterEachWrite(trial, () => {
          stopped += trial.proxy.openStreams();
          trial.proxy.stopStreams(stop);
        });
        return () => expect(stopped).toBeGreaterThan(10);
      },
    ]),
  ),
  "a GOAWAY at each write"(trial) {
    afterEachWrite(trial, trial.proxy.goAway);
    return () => expect(trial.proxy.connections()).toBeGreaterThan(10);
  },
  "a token that expires as each wait begins"({ proxy }) {
    proxy.afterWrite((request) => {
      if (!writesTo("jobs")(request) && !writesTo("deployments")(request)) return;
      proxy.expireToken();
      proxy.stopStreams("end");
    });
    return () => expect(proxy.requests.filter(({ status }) => status === 401).length).toBeGreaterThan(2);
  },
};

test.concurrent.for(Object.keys(FAULTS))("under %s, deploys get their true verdicts", async (name, context) => {
  const trial = await newTrial(context);
  const checkWasMet = FAULTS[name]!(trial);

  for (const version of ["v1", "v2"]) {
    const good = await trial.deploy([...app(version), fleeting(version)], ...trial.via);
    expect(good.code, good.stderr).toBe(0);
    await expectServing(trial, version);
    expect(await namesOf(trial, "ConfigMap")).toEqual([`only-${version}`, "settings"]);
  }

  const bad = await trial.deploy([...app("v3"), fleeting("v2"), failingJob()], ...trial.via);
  expect(bad.code, bad.stderr).toBe(1);
  expect(bad.result).toMatchObject({
    revision: 3,
    problems: [{ code: "task-failed", object: "Job/smoke" }],
    rollback: { toRevision: 2, outcome: "succeeded" },
  });
  await expectServing(trial, "v2");
  expect(await namesOf(trial, "ConfigMap")).toEqual(["only-v2", "settings"]);

  expect(["migrate", "once", "smoke"].map((job) => runsOf(trial, job))).toEqual([3, 2, 1]);
  const history = JSON.parse((await trial.tiderun(["history", "app", "-o", "json"])).stdout);
  expect(history).toMatchObject([{ outcome: "succeeded" }, { outcome: "succeeded" }, { outcome: "failed" }]);
  checkWasMet();
});

test.concurrent.for(STOPS)(
  "a Deployment that is deleted while its watch is down (%s) is seen to be gone",
  async (stop, context) => {
    const trial = await newTrial(context);
    await trial.deploy(app("v1"));
    const running = trial.startDeploy(app("v2", { gated: true }), ...trial.via);
    await trial.gate.held();

    const watches = trial.proxy.hold(({ method }) => method === "GET");
    trial.proxy.stopStreams(stop);
    await trial.remove("Deployment/web");
    await until(async () => (await trial.list("Pod", "app=web")).length === 0);
    watches.release();

    expect((await running.event("finished")).result).toMatchObject({
      outcome: "failed",
      problems: [{ code: "deleted", object: "Deployment/web" }],
      rollback: { toRevision: 1, outcome: "succeeded" },
    });
    await expectServing(trial, "v1");
  },
);

test.concurrent.for(["open", ...STOPS] as const)(
  "a Job that is gone before its reply is lost runs once (watch: %s)",
  async (stop, context) => {
    const trial = await newTrial(context);
    const { proxy } = trial;
    let reads = { release() {} };
    proxy.inject({ when: writesTo("jobs"), times: 1, fault: "lose-reply" });
    proxy.rewrite(async (request) => {
      if (!writesTo("jobs")(request) || runsOf(trial, "once") > 0 || stop === "open") return;
      await until(() => proxy.openStreams() >= 2);
      reads = proxy.hold(({ method }) => method === "GET");
      proxy.stopStreams(stop);
    });
    // The event that says how a Job ended may be stored some time after the Job has gone.
    let early = 2;
    proxy.rewrite(({ query }) => {
      if (query.get("fieldSelector")?.startsWith("involvedObject.uid") && early-- > 0)
        query.set("labelSelector", "not-yet");
    });
    proxy.afterWrite(async (request) => {
      if (!writesTo("jobs")(request)) return;
      await until(async () => !(await trial.get("Job/once")));
      reads.release();
    });

    const { code, stderr, result } = await trial.deploy(fleeting("v1"), ...trial.via);
    expect(runsOf(trial, "once")).toBe(1);
    expect(code, stderr).toBe(0);
    expect(result.resources).toMatchObject([{ name: "once", action: "created", state: "ready" }]);
  },
);

test.concurrent.for(STOPS.flatMap((stop) => [[stop, "open"] as const, [stop, "fail"] as const]))(
  "a running Job that ends and goes while its watch is down (%s) gets its own verdict (gate: %s)",
  async ([stop, ending], context) => {
    const trial = await newTrial(context);
    const job = stagedJob("before", { name: "once", gated: true, spec: { ttlSecondsAfterFinished: 0 } });
    const running = trial.startDeploy(job, ...trial.via);
    const [pod] = await trial.gate.held();
    await running.event(({ type, detail }) => type === "health" && detail === "running");

    const watches = trial.proxy.hold(({ method }) => method === "GET");
    trial.proxy.stopStreams(stop);
    await trial.gate[ending](pod);
    await until(async () => !(await trial.get("Job/once")));
    watches.release();

    expect((await running.event("finished")).result).toMatchObject(
      ending === "open" ? { outcome: "succeeded" } : { outcome: "failed", problems: [{ code: "task-failed" }] },
    );
  },
);
