import { describe, expect, test, vi } from "vitest";
import { annotation } from "./github.ts";
import { MARKDOWN_LIMIT, markdownOf } from "./markdown.ts";
import { planLines } from "./plan.ts";
import { printReport } from "./report.ts";
import { summaryLines } from "./summary.ts";
import { renderLine } from "./text.ts";

const item = (name: string, action: string, rest = {}) => {
  const [kind, own] = name.split("/");
  return { group: "", kind, name: own, action, ...rest };
};
const reportOf = (result, rest = {}) => ({
  subject: "Deploy of shop",
  result: { outcome: "succeeded", resources: [], problems: [], warnings: [], ...result },
  readOnly: false,
  verified: true,
  verbose: false,
  elapsed: 12_000,
  nextSteps: [],
  ...rest,
});
const shown = (lines) => lines.map((line) => renderLine(line, { color: false })).join("\n");
const summary = (result, rest = {}) => shown(summaryLines(reportOf(result, rest)));
const many = (count: number, make) => Array.from({ length: count }, (_, index) => make(index));

const crash = {
  code: "crash-loop",
  object: "Deployment/web",
  source: "k8s/web.yaml:1",
  message: "Container web exited with 1",
  hint: "Read the log",
  logs: ["no database"],
  events: ["BackOff"],
};

describe("a release in two namespaces", () => {
  const resources = ["eu", "us"].map((namespace) => item("Deployment/web", "updated", { namespace }));

  test("says in the summary which workload's check passed", () => {
    const checks = [{ name: "errors", object: "Deployment/web", namespace: "us", state: "passing", detail: "none" }];
    expect(summary({ resources, checks })).toContain('Check "errors" of Deployment/web in us passed');
  });

  test("says in GitHub's annotations which workload failed", async ({ onTestFinished }) => {
    vi.stubEnv("GITHUB_ACTIONS", "true").stubEnv("GITHUB_STEP_SUMMARY", "");
    onTestFinished(() => void vi.unstubAllEnvs());
    const output = { write: vi.fn<(text: string) => void>(), print: () => {} };
    const report = reportOf({ outcome: "failed", resources, problems: [{ ...crash, namespace: "us" }] });
    await printReport(report, "text", { stdout: output, stderr: output });
    expect(output.write).toHaveBeenCalledWith(expect.stringMatching(/^::error title=Deployment\/web in us%3A /));
  });
});

describe("the summary", () => {
  test("names no revision when what was put back has none", () => {
    const rollback = {
      toRevision: 0,
      outcome: "succeeded",
      problems: [],
      resources: [item("CronJob/report", "updated")],
    };
    expect(summary({ outcome: "failed", rollback })).toMatch(
      /^The rollback to the earlier state succeeded\n.* The earlier state is back\.$/s,
    );
  });

  test("gives the cause, the evidence, the hint, and then what was restored", () => {
    const resources = [
      item("Deployment/web", "updated"),
      item("ConfigMap/new", "pruned"),
      item("Job/migrate", "kept", { detail: "a task" }),
    ];
    const rollback = { toRevision: 3, outcome: "succeeded", problems: [], resources };
    expect(summary({ outcome: "failed", revision: 4, problems: [crash], rollback })).toBe(
      `error Deployment/web at k8s/web.yaml:1 [crash-loop]
  Container web exited with 1
  Log:
    | no database
  Events:
    | BackOff
  Hint: Read the log

The rollback to revision 3 succeeded
  restored  Deployment/web
  removed   ConfigMap/new
  left      Job/migrate: a task

✖ Deploy of shop failed (revision 4, 12s). Revision 3 is back.`,
    );
  });

  test("says when the rollback failed too, and why", () => {
    const rollback = {
      toRevision: 3,
      outcome: "failed",
      problems: [{ ...crash, message: "old one too" }],
      resources: [],
    };
    const text = summary({ outcome: "failed", problems: [crash], rollback });
    expect(text).toMatch(/exited with 1.*rollback to revision 3 failed.*old one too.*a person is needed/s);
    expect(text).not.toContain("is back");
  });

  test("does not count what is unverified as ready", () => {
    const resources = [
      item("Service/web", "created", { state: "ready" }),
      item("Ingress/web", "created", { state: "unverified", detail: "no address" }),
    ];
    expect(summary({ resources })).toMatch(/unverified +Ingress\/web: no address\n.*\(1 ready, 1 unverified, 12s\)/s);
  });

  test("claims no health after --no-wait", () => {
    const text = summary({ resources: [item("Service/web", "created", { state: "ready" })] }, { verified: false });
    expect(text).toContain("was applied, and not verified");
    expect(text).not.toMatch(/✔|ready/);
  });

  test("stays short with 300 objects and warnings, and -v names them all", () => {
    const result = {
      resources: many(300, (i) => item(`ConfigMap/c${i}`, "updated", { state: "ready" })),
      warnings: many(300, (i) => ({ code: "manual-edit", object: `ConfigMap/c${i}`, message: "edited" })),
    };
    expect(summary(result).split("\n").length).toBeLessThan(20);
    expect(summary(result)).toContain("and 297 more manual-edit warnings");
    expect(summary(result, { verbose: true }).match(/ConfigMap\/c\d+/g)).toHaveLength(600);
  });

  test("reports every error of a refusal", () => {
    const problems = many(40, (i) => ({ code: "invalid-manifest", source: `a.yaml:${i}`, message: "bad" }));
    expect(summary({ outcome: "refused", problems }).match(/^error at/gm)).toHaveLength(40);
  });
});

describe("a plan", () => {
  const planOf = (changes) => ({
    outcome: "succeeded",
    namespace: "prod",
    resources: [],
    problems: [],
    warnings: [],
    changes,
  });
  const markdown = (plan) => markdownOf(reportOf(plan, { data: { plan }, readOnly: true }));

  test("lists its changes by stage, with diffs", () => {
    const plan = planOf([
      item("Deployment/web", "updated", { stage: "main", source: "web.yaml:1", rolls: true, diff: "-a\n+b\n" }),
      item("Service/old", "pruned", { stage: "prune", namespace: "other" }),
    ]);
    expect(shown(planLines(plan, { subject: "Plan", verbose: false }))).toBe(`Plan

Stage main
~ update Deployment/web  web.yaml:1  (rolls its pods)
    -a
    +b

Stage prune
- remove Service/old in other

1 to update, 1 to remove.`);
  });

  test.each([
    [1, 100_000],
    [30, 500],
    [5000, 3],
  ])("of %i changes with diffs of %i lines fits a comment, and keeps its deletions", (count, lines) => {
    const diff = "+日本語 ``` text\n".repeat(lines);
    const changes = many(count, (i) => item(`ConfigMap/c${i}`, "updated", { stage: "config", diff }));
    const warnings = many(100, (i) => ({ code: `code-${i}`, message: "é".repeat(5000) }));
    const text = markdown({ ...planOf([...changes, item("Service/old", "pruned", { stage: "prune" })]), warnings });
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(MARKDOWN_LIMIT);
    expect(text).toContain("| **remove** | <code>Service/old</code> |");
    expect(text).toMatch(/Left out for size|more lines\n````/);
    expect(text.split("<details>")).toHaveLength(text.split("</details>").length);
  });

  test("in Markdown keeps names and diffs as text", () => {
    const change = item("Role/<b>|[x](y)", "created", { stage: "config", diff: " ````\n+# title" });
    const text = markdown(planOf([change]));
    expect(text).toContain("<code>Role/&#60;b&#62;&#124;&#91;x&#93;(y)</code>");
    expect(text).toContain("`````diff\n ````\n+# title\n`````\n");
  });
});

describe("a GitHub annotation", () => {
  test("is on the manifest's line, and is one command", () => {
    const problem = { ...crash, object: "Role/a:b,c", source: "./package.json:7", message: "50%\n::error::x ##[y]" };
    expect(annotation("error", problem, process.cwd())).toBe(
      String.raw`::error file=package.json,line=7,title=Role/a%3Ab%2Cc%3A crash-loop::50%25%0A\:\:error::x ##\[y]%0AHint: Read the log` +
        "\n",
    );
  });

  test.each(["stdin:3", "package.json:1", undefined])("has no file for %s outside the workspace", (source) => {
    expect(annotation("warning", { ...crash, source }, "src")).toMatch(/^::warning title=/);
  });
});
