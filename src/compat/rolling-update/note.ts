// The annotation that `rolling-update` writes on its Deployment, so that another run can resume or roll back. Its keys
// are a stored format.
import * as v from "valibot";
import { jsonAnnotation } from "../../model/json-annotation.ts";
import { ROLLING_UPDATE } from "../../model/marks.ts";
import { type KubeObject, withAnnotations } from "../../model/object.ts";

const NOTE = v.object({
  /** The names of the ReplicationControllers that the Deployment replaces. The command still finds it by them. */
  names: v.array(v.string()),
  /** The ReplicationController whose pods are being moved. It is set until the first update is written. */
  handover: v.optional(v.object({ name: v.string(), uid: v.string() })),
  /** The digests of the templates before and after the last update. */
  from: v.optional(v.string()),
  to: v.optional(v.string()),
});

export type Note = v.InferOutput<typeof NOTE>;

export function noteOf(deployment: KubeObject): Note {
  const parsed = v.safeParse(NOTE, jsonAnnotation(deployment, ROLLING_UPDATE));
  return parsed.success ? parsed.output : { names: [] };
}

export function withNote(deployment: KubeObject, note: Note): KubeObject {
  return withAnnotations(deployment, { [ROLLING_UPDATE]: JSON.stringify(note) });
}
