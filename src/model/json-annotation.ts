import type { KubeObject } from "./object.ts";

/** The JSON in an annotation. Anyone may edit one, so what does not parse reads as absent. */
export function jsonAnnotation({ metadata }: KubeObject, key: string): unknown {
  try {
    return JSON.parse(metadata.annotations?.[key] ?? "");
  } catch {
    return undefined;
  }
}
