import { structuredPatch } from "diff";
import { isKind } from "../model/kinds.ts";
import { PART_OF, RELEASE_MARK, RUN_MARK } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { MASK, type Redactor } from "../model/redact.ts";
import { at, fieldsAt, isFields, withValue } from "../util/data.ts";
import { withSortedKeys } from "../util/json.ts";
import { toYaml } from "../util/yaml-text.ts";
import { contentOf, manifestOf } from "./live-to-manifest.ts";
import { objectMasker } from "./mask-object.ts";
import type { Change } from "./types.ts";

/** The part of a value that some guide mentions too. This is what keeps the server's defaults out of a diff. */
function within(value: unknown, guides: readonly unknown[]): unknown {
  if (Array.isArray(value)) {
    return value.map((item: unknown, index) => {
      const name = at(item, "name");
      const twins = guides.flatMap((guide): unknown[] => {
        if (!Array.isArray(guide)) return [];
        return name === undefined ? guide.slice(index, index + 1) : guide.filter((other) => at(other, "name") === name);
      });
      return twins.length > 0 ? within(item, twins) : item;
    });
  }
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => {
      const inner = guides.map((guide) => at(guide, key)).filter((guide) => guide !== undefined);
      return inner.length > 0 ? [[key, within(child, inner)]] : [];
    }),
  );
}

/** Other tools keep a copy of the whole object in an annotation, so a Secret's annotations are masked as well. */
function masked(object: KubeObject, other: KubeObject | undefined, side: string): KubeObject {
  if (!isKind(object, "Secret")) return object;
  const mask = (secret: KubeObject, path: string[], applies: (value: unknown) => boolean): KubeObject =>
    Object.entries(fieldsAt(secret, ...path)).reduce((result, [key, value]) => {
      const counterpart = at(other, ...path, key);
      const text = counterpart === undefined || counterpart === value ? MASK : `${MASK} (${side})`;
      return applies(value) ? withValue(result, [...path, key], text) : result;
    }, secret);
  return mask(
    mask(object, ["data"], () => true),
    ["metadata", "annotations"],
    (value) => String(value).includes("{"),
  );
}

function comparable(object: KubeObject): KubeObject {
  const paths = [
    ["labels", PART_OF],
    ["annotations", RELEASE_MARK],
    ["annotations", RUN_MARK],
  ];
  return contentOf(paths.reduce((result, path) => withValue(result, ["metadata", ...path], undefined), object));
}

export function diffOf({ live, dryRunResult, toApply, action }: Change, redactor: Redactor): string {
  const declared = live && manifestOf(live);
  const guides = [declared, toApply];
  const shown = (object: KubeObject): KubeObject =>
    Object.assign({ apiVersion: "", kind: "", metadata: object.metadata }, within(object, guides));
  return objectDiff(
    live && shown(live),
    shown(action === "updated" && dryRunResult ? dryRunResult : toApply),
    redactor,
  );
}

/** A unified diff of two states of an object, without our marks, and with the values of Secrets masked. */
export function objectDiff(old: KubeObject | undefined, next: KubeObject, redactor: Redactor): string {
  const [before, after] = [old && comparable(old), comparable(next)];
  const withoutCopies = objectMasker(redactor);
  const text = (object: KubeObject | undefined, other: KubeObject | undefined, side: string): string =>
    object ? toYaml(withSortedKeys(withoutCopies(masked(object, other, side)))) : "";
  return textDiff(text(before, after, "before"), text(after, before, "after"));
}

/** The hunks of a unified diff, or for a new text all of its lines. */
export function textDiff(old: string, next: string): string {
  if (old === "") return next.trimEnd().replaceAll(/^/gm, "+");
  const patch = structuredPatch("", "", old, next, "", "", { context: 3, maxEditLength: 5000 });
  if (!patch) return "(too many changes to show)";
  return patch.hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ])
    .join("\n");
}
