// The part of a manifest, and of a live object, to which a saved plan is bound.
import { isKind } from "../../model/kinds.ts";
import { CONFIG_MARK, CONTROLLER_STATE } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { MASK } from "../../model/redact.ts";
import { fieldsAt, isFields, withValue } from "../../util/data.ts";
import { contentOf } from "../live-to-manifest.ts";
import { ANY, decoded } from "./generated.ts";

export type Viewing = {
  /** Puts stand-ins in the place of generated texts. */
  replace: (text: string) => string;
  /** Masks the values of Secrets. It is given only for a first deploy, whose key others may be able to read. */
  mask?: (text: string) => string;
};

/** A copy with each text and number rewritten. `path` has the keys that lead to it. */
function mapTexts(value: unknown, rewrite: (text: string, path: string[]) => string, path: string[] = []): unknown {
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, rewrite, path));
  if (isFields(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, child]) => [key, mapTexts(child, rewrite, [...path, key])]),
    );
  if (typeof value !== "string" && typeof value !== "number") return value;
  const text = rewrite(String(value), path);
  return text === String(value) ? value : text;
}

/** Whether a text may be a hash of a Secret, as in a chart's `checksum/secret`. */
function mayBeChecksum(text: string, path: readonly string[]): boolean {
  const [parent, key = ""] = ["", ...path].slice(-2);
  if ((parent === "annotations" || parent === "labels") && /checksum|hash|secret/i.test(key))
    return /^[\da-f]{6,}$/.test(text);
  return /^[\da-f]{64}$/.test(text);
}

function viewOf(object: KubeObject, { replace, mask }: Viewing): unknown {
  const isSecret = isKind(object, "Secret");
  return mapTexts(object, (text, path) => {
    const isData = isSecret && path[0] === "data";
    if (!mask) return isData && replace(text) === text ? replace(decoded(text)) : replace(text);
    // Other tools keep a copy of a Secret in an annotation.
    const isCopy = isSecret && path[1] === "annotations" && text.includes("{");
    return isData || isCopy || mayBeChecksum(text, path) ? ANY : mask(replace(text));
  });
}

/** A manifest without the value of its config mark, which follows from the config that is bound already. */
export function manifestView(manifest: KubeObject, viewing: Viewing): unknown {
  return mapTexts(viewOf(manifest, viewing), (text, path) => (path.at(-1) === CONFIG_MARK ? MASK : text));
}

/** What controllers report in annotations, such as `cloud.google.com/neg-status`, or the status of an `autoscaling/v1` object. */
const REPORT = /[/.-]status$|^autoscaling\.alpha\.kubernetes\.io\/(conditions|current-metrics)$/;
const isReport = (annotation: string): boolean => annotation === CONTROLLER_STATE || REPORT.test(annotation);

/** A live object without its status and its count of replicas. */
export function liveView(live: KubeObject, { mask }: Pick<Viewing, "mask">): unknown {
  const reports = Object.keys(fieldsAt(live, "metadata", "annotations")).filter(isReport);
  const content = contentOf(
    reports.reduce((rest, key) => withValue(rest, ["metadata", "annotations", key], undefined), live),
  );
  const { uid, resourceVersion } = live.metadata;
  // A Secret has no status, so its version shows an edit where its values may not be digested.
  const version = mask && isKind(live, "Secret") ? { resourceVersion } : {};
  const identified = { ...content, metadata: { ...content.metadata, uid, ...version } };
  return viewOf(withValue(identified, ["spec", "replicas"], undefined), { replace: (text) => text, mask });
}
