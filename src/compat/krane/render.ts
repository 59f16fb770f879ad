import type { Problem } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import { type ErbOptions, type ErbTemplate, type Rendered, renderErb } from "../../sources/erb/render.ts";
import { emptyReport, noteRefusal, type Report } from "../../sources/report.ts";
import { readStream, readText } from "../../sources/text.ts";
import { parseDocuments } from "../../sources/yaml.ts";
import { type FileOptions, isEjson, isErb, listFiles, STDIN } from "./files.ts";

/** `text` has the files that did render, even when another did not. */
export type KraneRenderResult = Result & { text: string };

type Template = ErbTemplate & { isCode: boolean };

/** A file's text, made fit to follow another's. */
export function asDocuments(text: string): string {
  const first = text.split("\n").find((line) => !/^\s*(#|$)/.test(line)) ?? "";
  const hasMarker = /^(---(\s|$)|%)/.test(first);
  return `${hasMarker ? "" : "---\n"}${text}${text.endsWith("\n") ? "" : "\n"}`;
}

function leftOut(source: string): Problem {
  const hint = "Give it to the deploy too: deploy NAMESPACE CONTEXT -f - secrets.ejson";
  return { code: "ignored-input", source, message: "The file is not rendered", hint };
}

async function readTemplates(options: FileOptions & ErbOptions, report: Report): Promise<Template[]> {
  const { stdin, signal } = options;
  const templates: Template[] = [];
  for (const path of await listFiles(options)) {
    try {
      if (isEjson(path)) report.warnings.push(leftOut(path));
      else if (path === STDIN && stdin) {
        const text = await readStream(stdin, "stdin", signal);
        // Plain YAML on stdin needs no Ruby.
        templates.push({ name: "stdin", text, isCode: text.includes("<%") });
      } else templates.push({ name: path, text: await readText(path, signal), isCode: isErb(path) });
    } catch (error) {
      noteRefusal(report, error);
    }
  }
  return templates;
}

function checked(rendered: Rendered, isCode: boolean, report: Report): string {
  if ("problem" in rendered) {
    report.problems.push(rendered.problem);
    return "";
  }
  const { name, text } = rendered;
  const { documents, problems } = parseDocuments(text, isCode ? `${name} (rendered)` : name);
  report.problems.push(...problems);
  if (problems.length > 0) return "";
  if (documents.length > 0) return asDocuments(text);
  report.warnings.push({ code: "ignored-input", source: name, message: "It renders to nothing" });
  return "";
}

/** Evaluates the ERB files, and leaves the others as they are. Throws a Refusal for what stops them all. */
export async function kraneRender(options: FileOptions & ErbOptions): Promise<KraneRenderResult> {
  const report = emptyReport();
  const templates = await readTemplates(options, report);
  const code = templates.filter(({ isCode }) => isCode);
  const results = new Map((await renderErb(code, options)).map((rendered) => [rendered.name, rendered]));
  const text = templates.map((one) => checked(results.get(one.name) ?? one, one.isCode, report)).join("");
  return { outcome: report.problems.length > 0 ? "refused" : "succeeded", resources: [], ...report, text };
}
