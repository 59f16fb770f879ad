// The lock's rules about time, on a fake clock and a Lease in memory. The end-to-end tests use the real server.
import { expect, test, vi } from "vitest";
import { fakeClock } from "../../test/support/fake-clock.ts";
import { ApiError } from "../kube/api-error.ts";
import { sleep } from "../util/clock.ts";
import { holderOf } from "./lease.ts";
import { acquireLock } from "./lock.ts";

const conflict = (code = 409) => new ApiError(code, { reason: "Conflict", message: "conflict" });
const STOPS = { precedence: { consider: async () => "ana" } };

function world() {
  const clock = fakeClock();
  const state = { lease: undefined, version: 0, landed: [] };
  const store = (lease) =>
    (state.lease = { ...lease, metadata: { ...lease.metadata, resourceVersion: `${++state.version}` } });
  const expectVersion = (version) => {
    if (state.lease?.metadata.resourceVersion !== version) throw conflict(state.lease ? 409 : 404);
  };
  const cluster = {
    get: async () => state.lease,
    create: async (_, lease) => (expectVersion(undefined), store(lease)),
    update: async (_, lease) => (expectVersion(lease.metadata.resourceVersion), store(lease)),
    remove: async (_, { resourceVersion }) => (expectVersion(resourceVersion), (state.lease = undefined), true),
    async apply(_, { takes = 0, loseReply }, { beforeSend }) {
      await beforeSend(false);
      await sleep(clock, takes);
      if (loseReply) await beforeSend(true);
      state.landed.push(clock.now());
    },
  };
  const acquire = (purpose, more = {}) =>
    acquireLock(cluster, {
      namespace: "prod",
      name: "tiderun.shop",
      purpose: `tiderun ${purpose}`,
      timeout: 600_000,
      onWait() {},
      signal: new AbortController().signal,
      clock,
      ...more,
    });
  return { clock, state, store, acquire, pass: (time) => clock.run(sleep(clock, time)) };
}

test("a rollback has the lock by the deploy's next renewal, and the deploy can write no more", async () => {
  const { clock, acquire, state } = world();
  const deploy = await acquire("deploy");
  const rollback = await clock.run(acquire("rollback", STOPS));
  expect(clock.now()).toBeLessThanOrEqual(3200);
  expect(rollback.takeover?.from).toMatch(/^tiderun deploy/);
  await expect(deploy.cluster.apply({}, {})).rejects.toThrow("it was stopped by ana");
  await expect(deploy.keep()).rejects.toThrow("it was stopped by ana");
  expect(await clock.run(deploy.release())).toBe("ana");
  expect(holderOf(state.lease)).toMatch(/^tiderun rollback/);
  expect(state.landed).toEqual([]);
});

test("it waits for a write that is under way, even for longer than the lapse", async () => {
  const { clock, acquire, state } = world();
  const deploy = await acquire("deploy");
  void deploy.cluster.apply({}, { takes: 40_000 });
  await clock.run(acquire("rollback", STOPS));
  expect(state.landed).toEqual([40_000]);
  expect(clock.now()).toBeLessThan(42_000);
});

test("it waits out the lapse after a write whose reply was lost", async () => {
  const { clock, acquire } = world();
  const deploy = await acquire("deploy");
  deploy.cluster.apply({}, { takes: 4000, loseReply: true }).catch(() => {});
  await clock.run(acquire("rollback", STOPS));
  expect(clock.now()).toBeGreaterThan(19_000);
});

test("a holder that never answers loses the Lease at once, and is given its whole lapse", async () => {
  const { clock, acquire, state, store, pass } = world();
  store({ metadata: {}, spec: { holderIdentity: "tiderun deploy on ci, process 1 (abc)", leaseDurationSeconds: 15 } });
  const taking = acquire("rollback", STOPS);
  await pass(1);
  expect(holderOf(state.lease)).toMatch(/^tiderun rollback/);
  await clock.run(taking);
  expect(clock.now()).toBeGreaterThan(15_000);
  expect(clock.now()).toBeLessThan(16_000);
});

test("a rollback that is interrupted before the deploy has answered lets nobody in early", async () => {
  const { clock, acquire, store, pass } = world();
  store({ metadata: {}, spec: { holderIdentity: "tiderun deploy on ci, process 1 (abc)" } });
  const stop = new AbortController();
  acquire("rollback", { ...STOPS, signal: stop.signal }).catch(() => {});
  await pass(1000);
  stop.abort();
  await clock.run(acquire("deploy"));
  expect(clock.now()).toBeGreaterThan(15_000);
});

test.each(["rollback", "abort", "delete", "addons sync", "krane deploy", "a deploy that is rolling back"])(
  "%s keeps the lock, and then hands it to the rollback before a deploy that waited longer",
  async (purpose) => {
    const { clock, acquire, state, pass } = world();
    const isDeploy = purpose.endsWith("back") && purpose !== "rollback";
    const holder = await acquire(isDeploy ? "deploy" : purpose);
    if (isDeploy) await holder.keep();
    const queued = acquire("deploy");
    await pass(100);
    const waiting = acquire("rollback", STOPS);
    await pass(59_850);
    await holder.assertHeld(0);
    await clock.run(holder.release());
    const rollback = await clock.run(waiting);
    expect(rollback.takeover).toBeUndefined();
    await clock.run(rollback.release());
    await clock.run(queued);
    expect(holderOf(state.lease)).toMatch(/^tiderun deploy/);
  },
);

test("a rollback that gives up waiting gives up its place too", async () => {
  const { clock, acquire, state } = world();
  const holder = await acquire("delete");
  await expect(clock.run(acquire("rollback", { ...STOPS, timeout: 5000 }))).rejects.toThrow("for all of 5s");
  await clock.run(holder.release());
  expect(state.lease).toBeUndefined();
});

test("a rollback that would be refused stops nobody", async () => {
  const { acquire } = world();
  const deploy = await acquire("deploy");
  const precedence = { consider: () => Promise.reject(new Error("refused")) };
  await expect(acquire("rollback", { precedence })).rejects.toThrow("refused");
  await expect(deploy.assertHeld(0)).resolves.toBeUndefined();
});

test("a holder whose machine slept does not trust its lock", async ({ onTestFinished }) => {
  const { acquire, state } = world();
  const deploy = await acquire("deploy", { whoStopped: async () => "ana" });
  state.lease = undefined;
  const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
  onTestFinished(() => later.mockRestore());
  await expect(deploy.cluster.apply({}, {})).rejects.toThrow("it was stopped by ana");
});
