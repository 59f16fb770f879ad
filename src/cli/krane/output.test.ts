import { delimiter } from "node:path";
import { expect, test } from "vitest";
import { outputTo } from "../print/output.ts";
import { kubeconfigIn, levelIn, logLinesIn } from "./environment.ts";
import { createLog, timestampOf } from "./log.ts";
import { measure } from "./metrics.ts";
import { datagramOf, openSink } from "./statsd.ts";
import { statusOf, kraneSummaryLines } from "./summary.ts";

function logged(write, threshold = "info", tags = []) {
  let text = "";
  write(createLog(outputTo({ write: (more) => (text += more) }, {}), threshold, tags));
  return text;
}

const resultWith = (outcome, problems, rest = {}) => ({ outcome, problems, resources: [], warnings: [], ...rest });
const problem = (code, message = "why") => ({ code, object: "Deployment/web", message });

test.each([
  [0, "2025-01-31 12:00:00 +0000"],
  [330, "2025-01-31 17:30:00 +0530"],
  [-210, "2025-01-31 08:30:00 -0330"],
])("the time at an offset of %i minutes", (offset, text) => {
  expect(timestampOf(new Date("2025-01-31T12:00:00Z"), offset)).toBe(text);
});

test("each line has the prefix, and lower levels are dropped", () => {
  const text = logged((log) => [log("info", "no"), log("warn", "a\nb\u001b")], "warn", ["ctx", "prod"]);
  expect(text.replaceAll(/\[\d{4}-[^\]]+\]/g, "[T]")).toBe("[WARN][T][ctx][prod]\ta\n[WARN][T][ctx][prod]\tb\\u001b\n");
});

test.each([
  [{}, "info", undefined],
  [{ DEBUG: "", LEVEL: "fatal", KRANE_LOG_LINE_LIMIT: "3" }, "debug", 3],
  [{ LEVEL: "WARN", KRANE_LOG_LINE_LIMIT: "3", DISABLE_FETCHING_LOG_INFO: "" }, "warn", 0],
  [{ LEVEL: "loud" }, "info", undefined],
])("the environment %j", (env, level, lines) => {
  expect([levelIn(env), logLinesIn(env)]).toEqual([level, lines]);
});

test("KUBECONFIG splits at either mark, and every file must exist", () => {
  expect(kubeconfigIn({ KUBECONFIG: `.;..${delimiter}.` })).toBe([".", "..", "."].join(delimiter));
  expect(() => kubeconfigIn({ KUBECONFIG: ".;missing" })).toThrow("missing: KUBECONFIG names this file");
});

test.each([
  [resultWith("timed-out", [problem("timeout")]), "timeout"],
  [resultWith("failed", [problem("timeout"), problem("progress-deadline")]), "timeout"],
  [resultWith("failed", [problem("timeout"), problem("crash-loop")]), "failure"],
  [resultWith("timed-out", [problem("timeout")], { rollback: { outcome: "failed" } }), "failure"],
  [resultWith("unknown", [problem("unreachable")]), "failure"],
  [resultWith("interrupted", []), "failure"],
])("the status of %j", (result, status) => {
  expect(statusOf(result)).toBe(status);
});

test("a block leaves out a log that was streamed, and events that are switched off", () => {
  const result = resultWith("failed", [{ ...problem("crash-loop"), logs: ["boom"], events: ["BackOff"] }]);
  const text = (showing) => logged((log) => log("fatal", ...kraneSummaryLines("deploy", result, showing)));
  expect(text({ events: true, streamed: new Set() })).toMatch(/\tDeployment\/web: FAILED\n[^]*BackOff[^]*boom/);
  expect(text({ events: false, streamed: new Set(["Deployment/web"]) })).not.toMatch(/boom|BackOff/);
});

test("a failed step is tagged, and times are in tenths of a second", () => {
  const sent = [];
  let time = 0;
  const record = measure(
    "deploy",
    { context: "a|b,c\n" },
    (metric) => sent.push(datagramOf(metric)),
    () => time,
  );
  record({ type: "preparing", step: "validate_configuration" });
  time = 1260;
  record({ type: "request", method: "GET", path: "/", status: 404 });
  record({ type: "request", method: "GET", path: "/", status: 500 });
  record({ type: "finished", result: resultWith("refused", [problem("usage")]) });
  expect(sent).toEqual([
    "Krane.kubectl.error:1|c|#context:a_b_c_",
    "Krane.validate_configuration.duration:1.3|d|#context:a_b_c_,error:true",
    "Krane.all_resources.duration:1.3|d|#context:a_b_c_,status:failed",
    "_e{30,27}:Krane.Kubernetes deploy failed|The deploy to a|b,c  failed|t:error|#context:a_b_c_,status:failed",
  ]);
});

test.each(["127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", ":8125"])(
  "STATSD_ADDR=%s only draws a warning",
  (address) => {
    expect(logged((log) => expect(openSink({ STATSD_ADDR: address }, log)).toBeUndefined())).toContain("not host:port");
  },
);

test("in development, metrics are printed", () => {
  const metric = { type: "g", name: "x", value: 1, tags: {} };
  expect(logged((log) => openSink({ STATSD_ENV: "development" }, log).send(metric))).toContain("Krane.x:1|g");
});
