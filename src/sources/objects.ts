// Documents to objects: opens Lists, and checks that what is left has an identity.
import { basename } from "node:path";
import type { KubeObject } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { at, type Fields, isFields, textAt } from "../util/data.ts";
import { spend, type InputUsage } from "./limits.ts";
import type { Report } from "./report.ts";
import type { Document } from "./yaml.ts";

/** Whether a document is a List. A custom kind's name may end in List too, but then its objects have names. */
function isList(value: unknown): value is Fields {
  const kind = textAt(value, "kind") ?? "";
  const isTyped = kind.endsWith("List") && at(value, "items") !== undefined && !at(value, "metadata", "name");
  return kind === "List" || isTyped;
}

/** Whether a document is an OpenShift Template, which was once in the core group. */
export function isTemplate(value: unknown): boolean {
  return at(value, "kind") === "Template" && /^(template\.openshift\.io\/)?v1$/.test(textAt(value, "apiVersion") ?? "");
}

/** The document itself, or a List's items. */
export function flatten(document: Document, usage: InputUsage, report: Report): Document[] {
  const { value: list, source, innerSources } = document;
  // This skips the two lines that Helm prints ahead of a chart that it pulls from a registry.
  if (isFields(list) && Object.keys(list).join() === "Pulled,Digest") return [];
  if (!isList(list)) return [document];
  const items = list.items ?? [];
  if (!Array.isArray(items) || !("items" in list)) {
    report.problems.push({ code: "invalid-manifest", source, message: "A List needs items, as a list of objects" });
    return [];
  }
  spend(usage, "objects", Math.max(items.length - 1, 0), source);
  const kind = textAt(list, "kind")?.slice(0, -"List".length);
  return items.flatMap((item: unknown) => {
    if (item === null) return [];
    // The items of a typed list get their type from it, because the server leaves that out.
    const value = kind && isFields(item) ? { apiVersion: list.apiVersion, kind, ...item } : item;
    return flatten({ ...document, value, source: innerSources?.get(item) ?? source }, usage, report);
  });
}

type ProblemText = Pick<Problem, "message" | "hint">;

function identityProblem(value: unknown, source: string): ProblemText | undefined {
  if (Array.isArray(value)) {
    return { message: "The document is a list, not an object", hint: "Separate objects with ---, or use kind: List." };
  }
  if (!isFields(value)) return { message: "The document is a single value, not an object with apiVersion and kind" };
  if (
    textAt(value, "apiVersion")?.startsWith("kustomize.config.k8s.io/") ||
    /^kustomization\.ya?ml:/.test(basename(source))
  ) {
    return { message: "This is a kustomization, not a manifest", hint: "Give its folder with -k in place of -f." };
  }
  if (Array.isArray(value.items) && !at(value, "metadata", "name")) {
    return { message: "The document has items, but its kind is not List" };
  }
  const nameField = at(value, "metadata", "generateName") && !at(value, "metadata", "name") ? "generateName" : "name";
  const required = [["apiVersion"], ["kind"], ["metadata", nameField]];
  const missing = required.filter((path) => (at(value, ...path) ?? "") === "").map((path) => path.join("."));
  if (missing.length > 0) {
    const hint =
      missing.length === required.length
        ? { hint: "If it is not a manifest, move it elsewhere. A chart's values go with --values." }
        : {};
    return { message: `The document has no ${missing.join(" and no ")}`, ...hint };
  }
  const untyped = [...required, ["metadata", "namespace"]].find(
    (path) => typeof (at(value, ...path) ?? "") !== "string",
  );
  if (untyped) return { message: `${untyped.join(".")} is not a string`, hint: "Put the value in quotes." };
  // The version, name and namespace are checked because they become parts of a URL's path.
  if (!/^([\w.-]+\/)?\w+$/.test(String(value.apiVersion))) return { message: "apiVersion is not like v1 or apps/v1" };
  const unsafe = ["name", "namespace"].find((field) => /^\.\.?$|[/%]/.test(textAt(value, "metadata", field) ?? ""));
  return unsafe ? { message: `metadata.${unsafe} may not be . or .., or hold / or %` } : undefined;
}

/** Checks that a document is a Kubernetes object. If it is not, returns undefined and adds a problem to `report`. */
export function identify({ value, source }: Document, report: Report): KubeObject | undefined {
  const problem = identityProblem(value, source);
  if (problem) report.problems.push({ code: "invalid-manifest", source, ...problem });
  if (problem || !isFields(value) || !isFields(value.metadata)) return undefined;
  const metadata = { ...value.metadata, name: textAt(value.metadata, "name") ?? "" };
  if (!at(metadata, "namespace")) Reflect.deleteProperty(metadata, "namespace");
  return { ...value, apiVersion: String(value.apiVersion), kind: String(value.kind), metadata };
}
