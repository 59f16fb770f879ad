// Giving a workload a new pod template, which starts a rollout.
import type { Cluster, WriteOptions } from "../kube/types.ts";
import type { KubeObject, ObjectId } from "../model/object.ts";
import { CHANGE_CAUSE, RESTARTED_AT, sameTemplate, templateOf, templatePathOf } from "../model/pod-template.ts";
import type { TemplateChange } from "../model/workload-patch.ts";
import { fieldsAt, textAt, withValue } from "../util/data.ts";
import { heldEntirely } from "./pause.ts";
import { becoming, type Edit, editWorkload, type PatchBody } from "./workload.ts";

export function withTemplate(workload: KubeObject, { template, changeCause }: TemplateChange): KubeObject {
  const changed = withValue(workload, templatePathOf(workload) ?? [], template);
  return heldEntirely(withValue(changed, ["metadata", "annotations", CHANGE_CAUSE], changeCause));
}

/** `decide` is asked again whenever the workload changed under it. An equal template is not written. */
export async function changeTemplate(
  cluster: Cluster,
  id: ObjectId,
  decide: (live: KubeObject) => TemplateChange,
  options?: WriteOptions,
  manager?: string,
): Promise<Edit> {
  let before: KubeObject | undefined;
  const patchFor = (live: KubeObject): PatchBody | undefined => {
    before ??= live;
    const change = decide(live);
    if (sameTemplate(change.template, templateOf(live))) return undefined;
    return becoming(withTemplate(live, change));
  };
  const { object } = await editWorkload(cluster, id, patchFor, options, manager);
  // A write whose reply was lost is found in place on the next attempt, and was a change all the same.
  return { object, changed: !sameTemplate(before && templateOf(before), templateOf(object)) };
}

const RESTART_STAMP = ["metadata", "annotations", RESTARTED_AT];

/** In whole seconds, as kubectl writes it, and never the stamp that is there already. */
export function restartStampFor(workload: KubeObject, now: number): string {
  const stamp = new Date(now).toISOString().replace(/\.\d+/, "");
  return stamp === textAt(templateOf(workload), ...RESTART_STAMP) ? restartStampFor(workload, now + 1000) : stamp;
}

/** A cause is given only in place of another, since one that stays on the workload is repeated for later changes. */
export function restarting(workload: KubeObject, stamp: string): TemplateChange {
  const template = withValue(fieldsAt(workload, "spec", "template"), RESTART_STAMP, stamp);
  const hasCause = workload.metadata.annotations?.[CHANGE_CAUSE] !== undefined;
  return { template, changeCause: hasCause ? "tiderun rollout restart" : undefined };
}
