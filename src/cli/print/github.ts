// Output for GitHub Actions, and the only place that prints workflow commands. They go to stderr, so that stdout stays
// data.
import { existsSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { isAbsolute, relative, resolve, sep } from "node:path";
import type { Problem } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import type { ProgressView } from "./board.ts";
import type { Output } from "./output.ts";
import { cut, linesOf, printable, withoutRunnerCommands } from "./text.ts";

/** GitHub shows no more than this many errors, and as many warnings, for one step. */
const MAX_ANNOTATIONS = 10;

function escapedData(text: string): string {
  return linesOf(text)
    .map((line) => withoutRunnerCommands(printable(line)).replaceAll("%", "%25"))
    .join("%0A");
}

function escapedProperty(text: string): string {
  return escapedData(text).replaceAll(":", "%3A").replaceAll(",", "%2C");
}

/** Puts the progress in a collapsed group, which leaves the summary in sight. */
export function grouped(view: ProgressView, title: string, output: Output): ProgressView {
  output.write(`::group::${escapedData(title)}\n`);
  return {
    show: view.show,
    stop: () => {
      view.stop();
      output.write("::endgroup::\n");
    },
  };
}

/** `summary` gives the job summary, if there is to be one. */
export async function reportToGitHub(
  result: Result,
  summary: (() => string) | undefined,
  output: Output,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const { problems, warnings, rollback } = result;
  const workspace = env["GITHUB_WORKSPACE"] ?? ".";
  const errors = [...problems, ...(rollback?.problems ?? [])];
  for (const problem of errors.slice(0, MAX_ANNOTATIONS)) output.write(annotation("error", problem, workspace));
  for (const warning of warnings.slice(0, MAX_ANNOTATIONS)) output.write(annotation("warning", warning, workspace));

  const path = env["GITHUB_STEP_SUMMARY"];
  if (!path || !summary) return;
  // A failure to write the summary is only printed, and does not change the exit code.
  await appendFile(path, `${summary()}\n`).catch((error: Error) => {
    output.print([`Could not write the job summary: ${error.message}`]);
  });
}

export function annotation(level: "error" | "warning", problem: Problem, workspace: string): string {
  const { code, environment, object, source = "", message, hint } = problem;
  const properties = { ...lineIn(workspace, source), title: [environment, object, code].filter(Boolean).join(": ") };
  const list = Object.entries(properties).map(([key, value]) => `${key}=${escapedProperty(value)}`);
  const text = [cut(message, 3000), ...(hint ? [`Hint: ${hint}`] : [])].join("\n");
  return `::${level} ${list.join(",")}::${escapedData(text)}\n`;
}

/** An annotation's file and line, from the repository's root. Stdin, and files outside the repository, have none. */
function lineIn(workspace: string, source: string): Record<string, string> {
  const [, path = "", line] = /^(.*?)(?::(\d+))?$/s.exec(source) ?? [];
  const file = relative(workspace, resolve(path));
  if (path === "" || !existsSync(path) || file.split(sep)[0] === ".." || isAbsolute(file)) return {};
  return { file: file.replaceAll(sep, "/"), ...(line ? { line } : {}) };
}
