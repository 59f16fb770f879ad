import type { KubeObject } from "./object.ts";

/** How one annotation is read into settings. */
export type AnnotationRule<Settings> = {
  /** The valid values, in words. */
  valid: string;
  /** Parses the value. Returns undefined for a bad one. */
  read: (value: string) => Settings | undefined;
  explain?: (value: string) => string | undefined;
  on?: { kinds: string; test: (object: KubeObject) => boolean };
};
