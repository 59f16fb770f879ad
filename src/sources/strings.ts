// Finds values that must be strings and are not. The server would say so too, but it would quote the value.
import { isKind, isWorkload } from "../model/kinds.ts";
import type { KubeObject, Manifest } from "../model/object.ts";
import { containersOf, templatePathOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { at, fieldsAt, isFields, itemsAt, textAt } from "../util/data.ts";

type ProblemText = Pick<Problem, "message" | "hint">;

const METADATA_MAPS = [
  ["metadata", "labels"],
  ["metadata", "annotations"],
];

function stringMapsOf(object: KubeObject): string[][] {
  const paths = [...METADATA_MAPS];
  if (isKind(object, "ConfigMap")) paths.push(["data"], ["binaryData"]);
  if (isKind(object, "Secret")) paths.push(["data"], ["stringData"]);
  if (isKind(object, "Service", "ReplicationController")) paths.push(["spec", "selector"]);
  else if (isWorkload(object)) paths.push(["spec", "selector", "matchLabels"]);
  const template = templatePathOf(object);
  if (template) {
    const fields = [["spec", "nodeSelector"], ...(template.length > 0 ? METADATA_MAPS : [])];
    paths.push(...fields.map((field) => [...template, ...field]));
  }
  return paths;
}

function notString(what: string, value: unknown): ProblemText[] {
  if (typeof value === "string" || value === undefined) return [];
  const type = Array.isArray(value)
    ? "list"
    : isFields(value)
      ? "mapping"
      : typeof value === "boolean"
        ? "boolean"
        : "number";
  const hints = {
    list: "Put the value in quotes, or start a block of text with |.",
    mapping: "Put the value in quotes, or start a block of text with |.",
    boolean: "Put the value in quotes: without them yes, no, on, off, y and n are booleans too.",
    number: "Put the value in quotes.",
  };
  return [{ message: `${what} must be a string, but is read as a ${type}`, hint: hints[type] }];
}

function mapProblems(object: KubeObject, path: readonly string[]): ProblemText[] {
  const map = at(object, ...path) ?? {};
  if (!isFields(map)) {
    return [
      { message: `${path.join(".")} must be a mapping`, hint: "Write key: value, with a space after the colon." },
    ];
  }
  return Object.keys(map)
    .filter((key) => typeof map[key] !== "string")
    .flatMap((key) => notString(`${path.join(".")}.${key}`, map[key]));
}

function isBase64(text: string): boolean {
  const joined = text.replaceAll(/[\r\n]/g, "");
  return joined.length % 4 === 0 && /^[\dA-Za-z+/]*={0,2}$/.test(joined);
}

function base64Problems(object: KubeObject, field: string, plainField: string): ProblemText[] {
  return Object.entries(fieldsAt(object, field))
    .filter(([, value]) => typeof value === "string" && !isBase64(value))
    .map(([key]) => ({ message: `${field}.${key} is not base64`, hint: `Encode it, or move it to ${plainField}.` }));
}

export function checkStrings(manifest: Manifest): Problem[] {
  const { object } = manifest;
  const found = [
    ...stringMapsOf(object).flatMap((path) => mapProblems(object, path)),
    ...(isKind(object, "Secret") ? base64Problems(object, "data", "stringData") : []),
    ...(isKind(object, "ConfigMap") ? base64Problems(object, "binaryData", "data") : []),
    ...containersOf(object).flatMap((container) =>
      itemsAt(container, "env").flatMap((entry) =>
        notString(`The value of env ${textAt(entry, "name")} in container ${textAt(container, "name")}`, entry.value),
      ),
    ),
  ];
  return found.map((problem) => ({ code: "invalid-manifest", ...locationOf(manifest), ...problem }));
}
