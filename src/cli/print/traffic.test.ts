import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { outputTo } from "./output.ts";
import { plainView } from "./plain.ts";
import { renderLine } from "./text.ts";
import { liveTrafficLines, plannedTrafficLines, plot } from "./traffic.ts";

const id = (name: string) => ({ group: "apps", kind: "Deployment", name });
const canary = (name = "web-1", share = 10, step = 1) => ({ object: id(name), step, steps: 2, share });
const rendered = (lines) => lines.map((line) => renderLine(line, { color: false }));

const errors = {
  name: "errors",
  object: "Deployment/web",
  state: "passing",
  detail: "what that proves",
  new: { requests: 200, errors: 3 },
  stable: { requests: 1800, errors: 0 },
  recent: { new: [null, 0, 0.01, 0.02], stable: [0, 0, 0, 0] },
};
const silent = { ...errors, state: "no-evidence", detail: "no request was counted", new: { requests: 0, errors: 0 } };
const latency = { name: "latency", state: "passing", detail: "", value: 0.123456, recent: { new: [0.1, 0.2] } };
const home = { name: "home", state: "passing", detail: "4 answers were right" };

const observing = (remaining: number, checks: object[] = [], canaries = [canary()]) => ({
  type: "observing",
  duration: 60_000,
  remaining,
  canaries,
  checks,
});

test.each([
  ["no values", [], 0, ""],
  ["only zeros", [0, 0], 0, "▁▁"],
  ["a gap", [1, null, 1], 1, "█ █"],
  ["a value that is barely above zero", [0, 0.0001, 1], 1, "▁▂█"],
  ["more values than fit", [1, ...Array(12).fill(0)], 1, "▁".repeat(12)],
])("a plot of %s", (_, values, top, expected) => {
  expect(plot(values, top)).toBe(expected.padEnd(12));
});

describe("the live view", () => {
  const TITLE = "  Step 1 of 2 · 10% of the traffic";
  test.each([
    [
      "has the versions side by side",
      observing(41_200, [errors]),
      79,
      [`${TITLE} · 42s left`, "    errors  new  ▁▅█         1.5% of 200   stable ▁▁▁▁         0% of 1,800"],
    ],
    [
      "has one above the other when it is narrow",
      observing(41_200, [errors]),
      49,
      [
        `${TITLE} · 42s left`,
        "    errors  new     ▁▅█         1.5% of 200",
        "            stable ▁▁▁▁         0% of 1,800",
      ],
    ],
    [
      "has one number, and answers",
      observing(1, [latency, home]),
      79,
      [`${TITLE} · 1s left`, "    latency  new ▅█           0.123", "    home  4 answers were right"],
    ],
    [
      "says why a step goes on past its time",
      observing(0, [silent]),
      79,
      [`${TITLE} · waiting for evidence`, "    errors  no request was counted"],
    ],
    ["waits for no evidence that it has", observing(0, [home]), 79, [`${TITLE} · time is up`, expect.anything()]],
    [
      "names canaries whose shares differ",
      observing(5000, [], [canary(), canary("api-1", 25)]),
      79,
      [
        "  Step 1 of 2 · 5s left",
        "    10% of the traffic to Deployment/web-1",
        "    25% of the traffic to Deployment/api-1",
      ],
    ],
    [
      "compares a watch period with the time before it",
      observing(5000, [errors], []),
      79,
      ["  Watching · 5s left", expect.stringContaining("before ▁▁▁▁")],
    ],
  ])("%s", (_, event, width, expected) => {
    expect(rendered(liveTrafficLines({ event, remaining: event.remaining, stage: "observe" }, width))).toEqual(
      expected,
    );
  });
});

describe("a log", () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  const health = (state, detail) => ({ type: "health", object: id("web-1"), state, detail });
  const [unobserved, ready] = [health("waiting", "waiting for its controller"), health("ready", "1 of 1 ready")];
  const starting = health("waiting", "0 of 1 ready");
  const [STARTING, READY] = ["Deployment/web-1 waiting: 0 of 1 ready", "Deployment/web-1 ready: 1 of 1 ready"];

  /** A number among the events lets that many milliseconds pass. */
  function logOf(events): string[] {
    let text = "";
    const view = plainView(outputTo({ write: (more) => (text += more) }, {}), { subject: "Deploy", verbose: false });
    for (const event of events) {
      if (typeof event === "number") vi.advanceTimersByTime(event);
      else view.show(event);
    }
    return text
      .trimEnd()
      .split("\n")
      .map((line) => line.slice(8));
  }

  test.each([
    [
      "has a step's start, a heartbeat and its end",
      [observing(60_000), observing(59_000, [silent]), 15_000, observing(0, [errors, home])],
      [
        "Step 1 of 2: Deployment/web-1 has 10% of the traffic for 1m",
        "Step 1 of 2: 44s left",
        "  errors: no request was counted",
        "Step 1 of 2: the checks passed",
        "  errors: new 1.5% of 200, stable 0% of 1,800",
        "  home: 4 answers were right",
      ],
    ],
    [
      "passes no step while one check has no evidence",
      [observing(0, [home, silent]), 15_000],
      ["Step 1 of 2: waiting for evidence", "  home: 4 answers were right", "  errors: no request was counted"],
    ],
    [
      "says what a rate is of, when there is none beside it",
      [observing(0, [{ ...home, new: { requests: 4, errors: 0 } }], [])],
      ["Watching: the checks passed", "  home: new 0% of 4 failed"],
    ],
    [
      "says how long a drain is",
      [{ type: "stage", name: "drain" }, observing(60_000, [], [])],
      ["Stage drain", "Draining for 1m"],
    ],
    [
      "does not repeat that a canary is ready at each step",
      [starting, ready, unobserved, ready, unobserved, ready],
      [STARTING, READY],
    ],
    [
      "says so again once it has been unready",
      [starting, ready, unobserved, starting, ready],
      [STARTING, READY, STARTING, READY],
    ],
    [
      "tells of a controller that does not come",
      [starting, ready, unobserved, 15_000],
      [STARTING, READY, "Still waiting for Deployment/web-1: waiting for its controller"],
    ],
  ])("%s", (_, events, expected) => {
    expect(logOf(events)).toEqual(expected);
  });
});

test.each([
  [
    "by weight",
    {
      routes: ["HTTPRoute/web"],
      steps: [{ type: "canary", for: 120_000, share: 5, wanted: 5, pods: 1 }, { type: "hold" }],
      forecasts: [{ check: "errors", text: "0.5% fail today. That catches 2%." }],
    },
    [
      "Traffic of Deployment/web-1 moves by weight in HTTPRoute/web",
      "  5% for 2m, on 1 pod",
      "  hold, until tiderun promote",
      '  Check "errors": 0.5% fail today.',
      "                  That catches 2%.",
    ],
  ],
  [
    "by pods",
    { steps: [{ type: "canary", for: 1000, share: 33.33, wanted: 30, pods: 2 }] },
    [
      "Traffic of Deployment/web-1 moves by the count of pods",
      "  33.3% for 1s, on 2 pods, the nearest to 30% that whole pods allow",
    ],
  ],
  [
    "that is only watched",
    { steps: [{ type: "observe", for: 300_000 }] },
    ["Traffic of Deployment/web-1", "  all traffic, watched for 5m"],
  ],
])("a plan of traffic %s", (_, traffic, expected) => {
  expect(rendered(plannedTrafficLines({ object: id("web-1"), routes: [], forecasts: [], ...traffic }))).toEqual(
    expected,
  );
});
