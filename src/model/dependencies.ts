// Reads the annotations that order one object after another: ours, cli-utils' and Argo CD's.

import type { KubeObject } from "./object.ts";
import type { Problem } from "./problem.ts";

export const DEPENDS_ON = "tiderun.dev/depends-on";
export const CLI_UTILS_DEPENDS_ON = "config.kubernetes.io/depends-on";
export const SYNC_WAVE = "argocd.argoproj.io/sync-wave";

/** As the value of our annotation, it turns the other tools' annotations off. */
const NONE = "none";

/** An object as an annotation names it. With no `group` any will do, and with no `namespace` it is the dependent's. */
export type ObjectRef = { group?: string; kind: string; namespace?: string; name: string };

/** A reference, and the annotation that it is in. */
export type Declared = ObjectRef & { annotation: typeof DEPENDS_ON | typeof CLI_UTILS_DEPENDS_ON };

const OUR_FORM = /^(?:([a-z0-9-]+)\/)?([A-Za-z][A-Za-z0-9-]*)(?:\.([a-z0-9.-]+))?\/([^\s/%]+)$/;
const CLI_UTILS_FORM = /^([a-z0-9.-]*)\/(?:namespaces\/([a-z0-9-]+)\/)?([A-Za-z][A-Za-z0-9-]*)\/([^\s/%]+)$/;

const itemsOf = (value: string): string[] => value.split(",").flatMap((item) => item.trim() || []);
const isName = (name: string | undefined): name is string => name !== undefined && name !== "." && name !== "..";

function ourRef(item: string): Declared | undefined {
  const [, namespace, kind, group, name] = OUR_FORM.exec(item) ?? [];
  return kind && isName(name) ? { group, kind, namespace, name, annotation: DEPENDS_ON } : undefined;
}

function cliUtilsRef(item: string): Declared | undefined {
  const [, group, namespace, kind, name] = CLI_UTILS_FORM.exec(item) ?? [];
  return kind && isName(name) ? { group, kind, namespace, name, annotation: CLI_UTILS_DEPENDS_ON } : undefined;
}

/** The first item of our annotation's value that names no object. */
export function badItemIn(value: string): string | undefined {
  return value.trim() === NONE ? undefined : itemsOf(value).find((item) => !ourRef(item));
}

function annotationOf({ metadata: { annotations } }: KubeObject, key: string): string {
  const [value, ours]: unknown[] = [annotations?.[key], annotations?.[DEPENDS_ON]];
  return typeof value !== "string" || (typeof ours === "string" && ours.trim() === NONE) ? "" : value.trim();
}

/** What the object says that it depends on. An item that cannot be read is left out. */
export function declaredBy(object: KubeObject): Declared[] {
  if (!object.metadata.annotations) return [];
  return [
    ...itemsOf(annotationOf(object, DEPENDS_ON)).flatMap((item) => ourRef(item) ?? []),
    ...itemsOf(annotationOf(object, CLI_UTILS_DEPENDS_ON)).flatMap((item) => cliUtilsRef(item) ?? []),
  ];
}

/** The object's sync wave, if it names one. */
export function waveOf(object: KubeObject): number | undefined {
  const value = annotationOf(object, SYNC_WAVE);
  return /^[-+]?\d{1,15}$/.test(value) ? Number(value) : undefined;
}

/** The reference as people read it, with its namespace where it gives one. */
export function refText({ kind, namespace, name }: ObjectRef): string {
  return [namespace, kind, name].filter(Boolean).join("/");
}

/** What cannot be read in the other tools' annotations. It is no reason to refuse, as they were not written for us. */
export function unreadableOrder(object: KubeObject): Pick<Problem, "code" | "message" | "hint">[] {
  const wave = annotationOf(object, SYNC_WAVE);
  const faults = itemsOf(annotationOf(object, CLI_UTILS_DEPENDS_ON))
    .filter((item) => !cliUtilsRef(item))
    .map((item) => ({
      message: `${CLI_UTILS_DEPENDS_ON}: ${JSON.stringify(item)} names no object, so it has no effect`,
      hint: "Write GROUP/namespaces/NAMESPACE/Kind/name, or GROUP/Kind/name for an object with no namespace.",
    }));
  if (wave && waveOf(object) === undefined)
    faults.push({
      message: `${SYNC_WAVE}: ${JSON.stringify(wave)} is not a whole number, so it has no effect`,
      hint: 'Write a number in quotes, such as "-1".',
    });
  return faults.map((fault) => ({ code: "ignored-annotation", ...fault }));
}
