// How a release's live objects differ from what it recorded.
import type { ObjectId } from "./object.ts";

export type DriftedField = {
  /** Such as `spec.template.spec.containers[name=web].image`. */
  path: string;
  change: "changed" | "added" | "removed";
  /** The field manager that wrote it. Kubernetes keeps no trace of who removed a field. */
  manager?: string;
  /** When that manager last wrote to the object. */
  time?: string;
};

export type DriftedObject = ObjectId & {
  change: "changed" | "deleted";
  fields: DriftedField[];
  /** A unified diff of what was recorded against what is live, with a Secret's values masked. */
  diff?: string;
};
