import { expect, test } from "vitest";
import { mermaidLines } from "./status-mermaid.ts";
import { statusFrame, statusLines } from "./status.ts";
import { renderLine } from "./text.ts";

const node = (kind, name, more = {}) => ({
  kind,
  name,
  namespace: "n",
  state: "ready",
  detail: "",
  facts: [],
  children: [],
  ...more,
});
const reportOf = (unexposed, more = {}): any => ({
  releases: [],
  tree: { exposed: [], jobs: [], unexposed, others: [] },
  findings: [],
  unlisted: [],
  ...more,
});
const view = { verbose: false, allNamespaces: false };
const texts = (lines) => lines.map((line) => renderLine(line, { color: false }));
const pods = Array.from({ length: 50 }, (_, index) => node("Pod", `p${index}`, index === 49 && { state: "failed" }));
const finding = {
  severity: "error",
  code: "crash-loop",
  object: "ReplicaSet/web",
  namespace: "n",
  message: "it fails",
  hint: "Mend it.",
};

test("of many pods, the one in trouble is shown and the rest are counted", () => {
  const lines = texts(statusLines(reportOf([node("ReplicaSet", "web", { children: pods })]), view));
  expect(lines.slice(2, 7)).toEqual([
    "├─ ✔ Pod/p0",
    "├─ ✔ Pod/p1",
    "├─ ✔ Pod/p2",
    "├─ ✖ Pod/p49",
    "└─ 46 more pods: 46 ready",
  ]);
});

test("a release says that it is held, paused and locked", () => {
  const release = {
    name: "shop",
    namespace: "n",
    held: true,
    paused: ["Deployment/web"],
    lock: { holder: "ci", stale: false },
  };
  expect(texts(statusLines(reportOf([], { releases: [release] }), view)).join("\n")).toMatch(
    /tiderun promote shop.*\n {2}paused: Deployment\/web\n {2}locked by ci\n/,
  );
});

test.each([
  [1, 10],
  [30, 10],
  [30, 40],
])("a frame with %i findings fits %i lines, and keeps the first and the count", (count, height) => {
  const lines = texts(
    statusFrame(reportOf(pods, { findings: Array.from({ length: count }, () => finding) }), view, height),
  );
  expect(lines).toHaveLength(height);
  expect(lines).toContain("  it fails");
  expect(lines.at(-1)).toMatch(`${count} error`);
});

test("text from the cluster cannot end a Mermaid label", () => {
  const lines = mermaidLines(reportOf([node("ReplicaSet", "web", { facts: ['a"]<b>#`'] })], { findings: [finding] }));
  expect(lines).toContain('    n1["ReplicaSet/web<br>a#34;#93;#60;b#62;#35;#96;<br>error crash-loop"]:::ready');
});
