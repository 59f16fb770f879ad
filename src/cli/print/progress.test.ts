import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { emptyBoard, record } from "./board.ts";
import { frameLines } from "./frame.ts";
import { outputTo } from "./output.ts";
import { plainView } from "./plain.ts";
import { renderLine } from "./text.ts";

const id = (kind: string, name: string) => ({ group: "", kind, name });
const web = id("Deployment", "web");
const applied = (object) => ({ type: "applied", object, action: "created" });
const health = (object, state, detail, ready = 1) => ({
  type: "health",
  object,
  state,
  detail,
  progress: { ready, updated: 2, old: 3, required: 4, desired: 4 },
});
const scaled = (replicaSet, current, from, to) => ({ type: "scaled", object: web, replicaSet, current, from, to });

const rollout = [
  { type: "planned", revision: 2, writes: 1, unchanged: 2 },
  { type: "stage", name: "main" },
  applied(web),
  scaled("web-bbbbbbbb", true, 1, 2),
  scaled("web-aaaaaaaa", false, 4, 3),
  health(web, "waiting", "1 of 4 ready"),
];
const crowd = [
  { type: "planned", writes: 301, unchanged: 0 },
  ...Array.from({ length: 150 }, (_, i) => [
    applied(id("ConfigMap", `c${i}`)),
    applied(id("Deployment", `d${i}`)),
    health(id("Deployment", `d${i}`), "waiting", "not observed"),
    health(id("Deployment", `d${i}`), "ready", "4 ready", 4),
  ]).flat(),
  health(web, "failed", "it crashed"),
];

describe("plain lines", () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  function watch(events, verbose = false) {
    const lines: string[] = [];
    const output = outputTo(
      {
        write: (text) =>
          lines.push(
            ...text
              .trimEnd()
              .split("\n")
              .map((line) => line.trim()),
          ),
      },
      {},
    );
    const view = plainView(output, { subject: "Deploy", verbose });
    events.forEach(view.show);
    return lines;
  }

  test("show each change once, and then a heartbeat", () => {
    const lines = watch([...rollout, rollout.at(-1)]);
    vi.advanceTimersByTime(15_000);
    expect(lines).toEqual([
      "0s  Revision 2: 1 change, 2 unchanged",
      "0s  Stage main",
      "0s  Deployment/web created",
      "0s  Deployment/web scaled up: new ReplicaSet web-bbbbbbbb from 1 to 2",
      "0s  Deployment/web scaled down: old ReplicaSet web-aaaaaaaa from 4 to 3",
      "0s  Deployment/web waiting: 1 of 4 ready",
      "15s  Still waiting for Deployment/web: 1 of 4 ready",
    ]);
  });

  test("stay short with 300 objects, and keep the one that failed", () => {
    const lines = watch(crowd);
    vi.advanceTimersByTime(2000);
    expect(lines).toHaveLength(6);
    expect(lines).toContain("2s  ConfigMap/c0, ConfigMap/c1 and 148 more created");
    expect(lines.at(-1)).toBe("2s  Deployment/web failed: it crashed");
  });

  test("stop waiting for an object once it is gone", () => {
    const lines = watch([health(web, "waiting", "waiting for its pods"), { ...applied(web), action: "pruned" }]);
    vi.advanceTimersByTime(15_000);
    expect(lines).toEqual([
      "0s  Deployment/web waiting for its pods",
      "0s  Deployment/web pruned",
      "15s  Still working",
    ]);
  });

  test("are not merged with -v", () => {
    expect(watch(crowd, true)).toHaveLength(crowd.length);
  });

  test("wait for nothing of the failed deploy once the rollback starts", () => {
    const lines = watch([...rollout, { type: "rolling-back", toRevision: 1 }]);
    vi.advanceTimersByTime(15_000);
    expect(lines.slice(-2)).toEqual(["0s  Rolling back to revision 1", "15s  Still working"]);
  });
});

describe("the live frame", () => {
  function frame(events, width: number, height = 22) {
    const board = emptyBoard();
    for (const event of events) record(board, event);
    return frameLines(board, { width, height }, 0).map((line) => renderLine(line, { color: false, width }));
  }

  test("has a bar, the reason and the ReplicaSets", () => {
    expect(frame(rollout, 120).slice(1)).toEqual([
      "• Deployment/web █████▒▒▒▒▒·········· 1/4  1 of 4 ready",
      "    new web-bbbbbbbb 1→2, old web-aaaaaaaa 4→3",
    ]);
    expect(frame(rollout, 40).slice(1)).toEqual([
      "• Deployment/web ██▒▒▒····· 1/4",
      "    1 of 4 ready",
      "    new bbbbb 1→2, old aaaaa 4→3",
    ]);
  });

  test.each([
    [40, 6],
    [200, 60],
  ])("fits 300 objects in %i by %i, and keeps the one that failed", (width, height) => {
    const lines = frame(crowd, width, height);
    expect(lines.length).toBeLessThanOrEqual(Math.min(height, 18));
    expect(lines.join("\n")).toContain("it crashed");
    expect(lines.at(-1)).toMatch(/and \d+ ready/);
  });

  test("wraps a long reason", () => {
    expect(frame([health(web, "waiting", "no node has room for 2 pods: insufficient memory")], 40).slice(2)).toEqual([
      "    no node has room for 2 pods:",
      "    insufficient memory",
    ]);
  });

  test("does not tick what is unverified", () => {
    expect(frame([health(web, "unverified", "paused")], 120)[1]).toMatch(/^\? Deployment\/web .* unverified: paused$/);
  });
});
