// OpenShift's Template format. Values go into the parsed tree, so none can change its shape as text could.
import { at, fieldsAt, isFields, textAt, withValue } from "../../util/data.ts";
import { fromJson } from "../../util/json.ts";
import { spend, type InputUsage } from "../limits.ts";
import { isTemplate } from "../objects.ts";
import { noteRefusal } from "../report.ts";
import type { Loading } from "../loading.ts";
import { once } from "../snapshot.ts";
import { readText } from "../text.ts";
import { freshTree } from "../tree.ts";
import type { Document } from "../yaml.ts";
import { parseParameterFile } from "./parameter-file.ts";
import { resolveParameters } from "./parameters.ts";

function jsonOrText(text: string): unknown {
  try {
    return fromJson(text);
  } catch {
    return text;
  }
}

/**
 * Fills in the parameters. A name that the Template does not declare stays as written: it may be a shell's variable.
 */
function substitute(root: unknown, values: ReadonlyMap<string, string>, source: string, usage: InputUsage): unknown {
  const inText = (text: string): string =>
    text.replaceAll(/\$\{(\w+)\}/g, (reference, name: string) => {
      const value = values.get(name) ?? reference;
      spend(usage, "text", value.length, source);
      return value;
    });
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit);
    if (isFields(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [inText(key), visit(item)]));
    if (typeof value !== "string") return value;
    const typed = values.get(/^\$\{\{(\w+)\}\}$/.exec(value)?.[1] ?? "");
    if (typed === undefined) return inText(value);
    spend(usage, "text", typed.length, source);
    return freshTree(jsonOrText(typed), source, usage);
  };
  return visit(root);
}

function expand(template: Document, values: ReadonlyMap<string, string>, { usage, report }: Loading): Document[] {
  const objects = at(template.value, "objects");
  if (!Array.isArray(objects) || !isFields(at(template.value, "labels") ?? {})) {
    const message = "A Template needs objects, as a list, and its labels must be a mapping";
    report.problems.push({ code: "invalid-manifest", source: template.source, message });
    return [];
  }
  spend(usage, "objects", Math.max(objects.length - 1, 0), template.source);
  return objects.map((object: unknown) => {
    const source = template.innerSources?.get(object) ?? template.source;
    let value = substitute(object, values, source, usage);
    const namespace = textAt(object, "metadata", "namespace");
    if (isFields(value) && namespace && !namespace.includes("${")) {
      value = withValue(value, ["metadata", "namespace"], undefined);
      const message = `The namespace ${namespace} is dropped: in a Template, only one that comes from a parameter counts`;
      report.warnings.push({ code: "ignored-input", source, message });
    }
    const labels = fieldsAt(substitute(at(template.value, "labels"), values, source, usage));
    const own = at(value, "metadata", "labels") ?? {};
    spend(usage, "values", Object.keys(labels).length, source);
    if (isFields(value) && isFields(own) && Object.keys(labels).length > 0) {
      value = withValue(value, ["metadata", "labels"], { ...own, ...labels });
    }
    return { value, source };
  });
}

async function givenParameters({ options, context, report }: Loading): Promise<Map<string, string>> {
  const given = new Map<string, string>();
  for (const path of options.parameterFiles ?? []) {
    try {
      for (const [name, value] of parseParameterFile(
        await once(context, ["text", path], () => readText(path, context.signal)),
        path,
      ))
        given.set(name, value);
    } catch (error) {
      noteRefusal(report, error);
    }
  }
  return new Map([...given, ...Object.entries(options.parameters ?? {})]);
}

/** Replaces each Template with its objects. */
export async function processTemplates(
  documents: readonly Document[],
  loading: Loading,
): Promise<{ documents: Document[]; generated: Record<string, string> }> {
  const { context, report } = loading;
  const sawAll = report.problems.length === 0;
  let stored: Promise<Record<string, string>> | undefined;
  const earlier = (): Promise<Record<string, string>> => (stored ??= context.generated?.() ?? Promise.resolve({}));
  const supply = { given: await givenParameters(loading), earlier, generated: new Map<string, string>() };
  const declared = new Set<string>();
  const results: Document[][] = [];
  for (const document of documents) {
    if (!isTemplate(document.value)) {
      results.push([document]);
      continue;
    }
    const { values, problems } = await resolveParameters(document, supply);
    for (const name of values.keys()) declared.add(name);
    for (const problem of problems) report.problems.push(problem);
    if (problems.length === 0) results.push(expand(document, values, loading));
  }
  const hint =
    declared.size > 0
      ? `The parameters are: ${[...declared].join(", ")}.`
      : "Only an OpenShift Template takes parameters.";
  for (const name of sawAll && !loading.options.ignoreUnknownParameters ? supply.given.keys() : []) {
    if (!declared.has(name))
      report.problems.push({ code: "invalid-parameter", message: `No Template has a parameter ${name}`, hint });
  }
  return { documents: results.flat(), generated: Object.fromEntries(supply.generated) };
}
