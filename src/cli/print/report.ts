// Everything that is printed once an operation has ended, apart from JSON.
import type { KubeObject } from "../../model/object.ts";
import { toYaml, toYamlDocuments } from "../../util/yaml-text.ts";
import type { Format } from "../flags.ts";
import { reportToGitHub } from "./github.ts";
import { markdownOf } from "./markdown.ts";
import { onGitHub, type Output } from "./output.ts";
import { planLines } from "./plan.ts";
import { type Report, summaryLines, withNamespaces } from "./summary.ts";
import { aligned, jsonText, linesOf, printable, styled, withoutRunnerCommands } from "./text.ts";

type Outputs = { stdout: Output; stderr: Output };

export async function printReport(report: Report, format: Format, outputs: Outputs): Promise<void> {
  if (format === "markdown") {
    outputs.stdout.write(markdownOf(report));
  } else if (format === "text" || format === "yaml" || format === "name") {
    printData(report, outputs);
  }
  outputs.stderr.print(summaryLines(report));
  if (onGitHub()) {
    const hasSummary = !report.readOnly || "changes" in report.result;
    const summary = hasSummary ? (): string => markdownOf(report) : undefined;
    await reportToGitHub(withNamespaces(report.result), summary, outputs.stderr, process.env);
  }
}

function printData(report: Report, { stdout, stderr }: Outputs): void {
  const { data } = report;
  if (data === undefined) return;
  if ("plan" in data) return stdout.print(planLines(data.plan, report));
  if ("table" in data) return stdout.print(aligned(data.table));
  if ("lines" in data) return stdout.print(data.lines);
  stdout.write(manifestsText(data.manifests, onGitHub()));
  if (data.omitted?.length) {
    stderr.print([[styled("yellow", "Left out, to keep their values secret: "), data.omitted.join(", ")]]);
  }
}

/**
 * Prints manifests with their exact values, so without the escapes that other text gets. One whose YAML could drive a
 * terminal or the CI runner is written as JSON, which is YAML too, and can escape anything.
 */
export function manifestsText(manifests: readonly KubeObject[], forRunner: boolean): string {
  const isHarmless = (yaml: string): boolean =>
    linesOf(yaml).every((line) => printable(line) === line && (!forRunner || withoutRunnerCommands(line) === line));
  const whole = toYamlDocuments(manifests);
  if (isHarmless(whole)) return whole;
  return manifests
    .map((manifest) => {
      const yaml = toYaml(manifest);
      return `---\n${isHarmless(yaml) ? yaml : jsonText(manifest, 2)}`;
    })
    .join("");
}
