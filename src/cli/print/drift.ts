// A release's drift as text: each object, who changed which of its fields, and its diff.
import type { DriftResult } from "../../commands/drift.ts";
import type { DriftedField, DriftedObject } from "../../model/drift.ts";
import { nameOf } from "../../model/object.ts";
import { counted, diffSpan, type Line, linesOf, spaced, styled } from "./text.ts";

function fieldLine({ path, change, manager, time }: DriftedField): Line {
  return [`  ${path} was ${change}`, manager ? ` by ${manager}` : "", styled("dim", time ? `  ${time}` : "")];
}

function objectLines(object: DriftedObject, home: string | undefined): Line[] {
  const { change, fields, diff, namespace } = object;
  const name = styled("bold", nameOf(object) + (namespace && namespace !== home ? ` in ${namespace}` : ""));
  return [
    [change === "deleted" ? styled("red", "- deleted ") : styled("yellow", "~ changed "), name],
    ...fields.map(fieldLine),
    ...(diff ? linesOf(diff).map((line) => ["    ", diffSpan(line)]) : []),
  ];
}

export function driftLines({ drift, release, namespace, revision }: DriftResult): Line[] {
  const recorded = `revision ${revision} of ${release}`;
  const closing =
    drift.length === 0
      ? styled("green", `✔ Nothing differs from ${recorded}.`)
      : styled(
          "bold",
          `${counted(drift.length, "object")} ${drift.length === 1 ? "differs" : "differ"} from ${recorded}.`,
        );
  return spaced([...drift.map((object) => objectLines(object, namespace)), [[closing]]]);
}
