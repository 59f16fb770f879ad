import type { KubeObject } from "./object.ts";

/** The JSON in an annotation. Anyone may edit one, so what does not parse reads as absent. */
export function jsonAnnotation({ metadata }: KubeObject, key: string): unknown {
  const text = metadata.annotations?.[key];
  if (text === undefined) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
