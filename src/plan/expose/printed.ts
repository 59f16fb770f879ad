import type { KubeObject } from "../../model/object.ts";
import { type Fields, isFields } from "../../util/data.ts";

/** What a generator makes. `notes` explain the choices that it made. */
export type Generated = { objects: KubeObject[]; notes: string[] };

/** Drops the fields that a person would not write: undefined values, and empty lists and mappings. */
export function filled(fields: Fields): Fields {
  const isBlank = (value: unknown): boolean =>
    value === undefined || ((Array.isArray(value) || isFields(value)) && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isBlank(value)));
}

/** Escapes text for a container's command or variables, where the kubelet expands `$(NAME)` and reads `$$` as `$`. */
export function escapeExpansion(text: string): string {
  return text.replaceAll(/\$+\(?/g, (run) => (run === "$" ? run : run.replaceAll("$", () => "$$")));
}
