// Everything that is printed once an operation has ended, apart from JSON.
import type { KubeObject } from "../../model/object.ts";
import type { Format } from "../flags.ts";
import { onGitHub, type Output } from "./output.ts";
import { planLines } from "./plan.ts";
import { type Report, summaryLines } from "./summary.ts";
import { aligned, jsonText, linesOf, printable, styled, withoutRunnerCommands } from "./text.ts";

type Outputs = { stdout: Output; stderr: Output };

export async function printReport(report: Report, format: Format, outputs: Outputs): Promise<void> {
  if (format === "markdown") {
    const { markdownOf } = await import("./markdown.ts");
    outputs.stdout.write(markdownOf(report));
  } else if (format === "text" || format === "yaml") {
    await printData(report, outputs);
  }
  outputs.stderr.print(summaryLines(report));
  if (onGitHub()) {
    const { reportToGitHub } = await import("./github.ts");
    await reportToGitHub(report, outputs.stderr, process.env);
  }
}

async function printData(report: Report, { stdout, stderr }: Outputs): Promise<void> {
  const { data } = report;
  if (data === undefined) return;
  if ("plan" in data) return stdout.print(planLines(data.plan, report));
  if ("table" in data) return stdout.print(aligned(data.table));
  if ("lines" in data) return stdout.print(data.lines);
  stdout.write(await manifestsText(data.manifests, onGitHub()));
  if (data.omitted?.length) {
    stderr.print([[styled("yellow", "Left out, to keep their values secret: "), data.omitted.join(", ")]]);
  }
}

/**
 * Prints manifests with their exact values, so without the escapes that other text gets. One whose YAML could drive a
 * terminal or the CI runner is written as JSON, which is YAML too, and can escape anything.
 */
export async function manifestsText(manifests: readonly KubeObject[], forRunner: boolean): Promise<string> {
  const { toYamlDocuments, toYaml } = await import("../../util/yaml-text.ts");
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
