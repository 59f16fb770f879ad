import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { createCredentialCache } from "./credential-cache.ts";

/** A cache, and plugins that end only when they are told to. */
function setUp() {
  const cache = createCredentialCache();
  const runs = [];
  function obtain(key, { mayPrompt = false, signal = new AbortController().signal, rejected } = {}) {
    const run = (stop) =>
      new Promise((resolve, reject) => {
        runs.push({ key, stop, reject, answer: (expiresAt = Infinity) => resolve({ token: key, expiresAt }) });
        stop.addEventListener("abort", () => reject(new Error("killed")));
      });
    return cache.obtain({ key, mayPrompt, run }, { signal, rejected }).catch((error) => error);
  }
  const started = () => setImmediate().then(() => runs.map(({ key }) => key).join(" "));
  return { obtain, runs, started };
}

test("plugins that may prompt take turns, even after a failure, and others do not wait for them", async () => {
  const { obtain, runs, started } = setUp();
  const prompting = ["a", "b", "c"].map((key) => obtain(key, { mayPrompt: true }));
  expect(await started()).toBe("a");
  void obtain("quiet");
  expect(await started()).toBe("a quiet");
  runs[0].reject(new Error("no"));
  expect(await started()).toBe("a quiet b");
  runs[2].answer();
  expect(await started()).toBe("a quiet b c");
  expect(await prompting[1]).toMatchObject({ token: "b" });
});

test("a plugin is ended only when nobody waits for it, and one in the queue never starts", async () => {
  const { obtain, runs, started } = setUp();
  const [first, second, queued] = [1, 2, 3].map(() => new AbortController());
  for (const { signal } of [first, second]) void obtain("a", { mayPrompt: true, signal });
  void obtain("b", { mayPrompt: true, signal: queued.signal });
  first.abort();
  queued.abort();
  expect(await started()).toBe("a");
  expect(runs[0].stop.aborted).toBe(false);
  second.abort();
  expect(await started()).toBe("a");
  expect(runs[0].stop.aborted).toBe(true);
});

test("a failure reaches all who wait, and is not kept", async () => {
  const { obtain, runs, started } = setUp();
  const both = Promise.all([obtain("a"), obtain("a")]);
  runs[0].reject("no");
  expect(await both).toEqual(["no", "no"]);
  void obtain("a");
  expect(await started()).toBe("a a");
});

test("an answer is kept until it expires or is rejected, and a late rejection renews nothing", async () => {
  const { obtain, runs, started } = setUp();
  const answered = (answer, expiresAt) => (runs.at(-1).answer(expiresAt), answer);
  await answered(obtain("a"), 0);
  const rejected = await answered(obtain("a"));
  expect(await obtain("a")).toBe(rejected);
  const renewed = await answered(obtain("a", { rejected }));
  expect(await obtain("a", { rejected })).toBe(renewed);
  expect(await started()).toBe("a a a");
});
