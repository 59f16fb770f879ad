// Makes a `WorkloadPatch`, or shows what it would make.

import type { CallOptions, Cluster, WriteOptions } from "../kube/types.ts";
import { idOf, type KubeObject, nameOf } from "../model/object.ts";
import { containersOf, sameTemplate, templateOf } from "../model/pod-template.ts";
import { about, type Problem, Refusal } from "../model/problem.ts";
import type { TemplateChange, WorkloadPatch } from "../model/workload-patch.ts";
import { setImages } from "../sources/images.ts";
import { textAt, withValue } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { isPaused, paused, pauseWorkload, resumed, resumeWorkload } from "./pause.ts";
import { retryWorkload } from "./retry.ts";
import { changeTemplate, restarting, withTemplate } from "./template.ts";
import { becoming, type Edit, editWorkload, type PatchBody } from "./workload.ts";

type PatchOf<T extends WorkloadPatch["type"]> = Extract<WorkloadPatch, { type: T }>;

/** Changes the workloads in place, and returns what is wrong with the images. */
export function putImages(
  workloads: readonly KubeObject[],
  { "*": others, ...named }: PatchOf<"images">["images"],
): Problem[] {
  const names = workloads.flatMap(containersOf).map((container) => textAt(container, "name") ?? "");
  const rest = others === undefined ? {} : Object.fromEntries(names.map((name) => [name, others]));
  return setImages(
    workloads.map((object) => ({ object })),
    { ...rest, ...named },
  );
}

function templateChangeOf(workload: KubeObject, patch: PatchOf<"images" | "restart">): TemplateChange {
  if (patch.type === "restart") return restarting(workload, patch.stamp);
  const copy = structuredClone(workload);
  putImages([copy], patch.images);
  return { template: templateOf(copy) ?? {}, changeCause: patch.changeCause };
}

/** The workload with a template and the fields that go with it. An equal template is left as it is. */
export function withTemplatePatch(
  workload: KubeObject,
  { fields = [], ...change }: Omit<PatchOf<"template">, "type">,
): KubeObject {
  const changed = sameTemplate(change.template, templateOf(workload)) ? workload : withTemplate(workload, change);
  return fields.reduce((object, { path, value }) => withValue(object, path, value), changed);
}

/** Any template but the one that was seen is someone else's newer change, which this patch knew nothing about. */
export async function replaceTemplate(
  cluster: Cluster,
  seen: KubeObject,
  patch: Omit<PatchOf<"template">, "type">,
  options: WriteOptions = {},
): Promise<Edit> {
  let first: KubeObject | undefined;
  const patchFor = (live: KubeObject): PatchBody | undefined => {
    first ??= live;
    const isKnown = [templateOf(seen), patch.template].some((known) => sameTemplate(known, templateOf(live)));
    if (!isKnown || live.metadata.uid !== seen.metadata.uid) {
      const message = "someone else changed its pod template just now, so it was left as it is";
      const hint = `Look at: tiderun rollout history ${nameOf(seen).toLowerCase()}`;
      throw new Refusal({ code: "superseded", ...about(seen), message, hint });
    }
    const after = withTemplatePatch(live, patch);
    return digestOf(after) === digestOf(live) ? undefined : becoming(after);
  };
  const edit = await editWorkload(cluster, idOf(seen), patchFor, options);
  const { object } = edit;
  // A write whose reply was lost is found in place on the next attempt, and was a change all the same.
  const changed = edit.changed || !sameTemplate(first && templateOf(first), templateOf(object));
  if (!patch.resume || !changed || !isPaused(object)) return { object, changed };
  if (options.dryRun) return { object: resumed(object), changed };
  // Half an undo is of no use, so no signal stops this second write.
  return { object: (await resumeWorkload(cluster, idOf(seen))).object, changed };
}

/** `seen` is the workload as it was when the patch was planned. */
export async function writePatch(
  cluster: Cluster,
  seen: KubeObject,
  patch: WorkloadPatch,
  options: WriteOptions,
): Promise<Edit> {
  switch (patch.type) {
    case "images":
    case "restart":
      return changeTemplate(cluster, idOf(seen), (live) => templateChangeOf(live, patch), options, patch.manager);
    case "template":
      return replaceTemplate(cluster, seen, patch, options);
    case "pause":
      return pauseWorkload(cluster, idOf(seen), options);
    case "resume":
      return resumeWorkload(cluster, idOf(seen), options);
    case "retry":
      await retryWorkload(cluster, patch.retry, options);
      return { object: seen, changed: true };
    default:
      return patch satisfies never;
  }
}

/** What `writePatch` would store, worked out here. It only reads. */
export async function previewPatch(
  cluster: Cluster,
  live: KubeObject,
  patch: WorkloadPatch,
  options: CallOptions,
): Promise<Edit> {
  if (patch.type === "retry") return { object: live, changed: true };
  if (patch.type === "pause") return { object: await paused(cluster, live, options), changed: !isPaused(live) };
  if (patch.type === "resume") return { object: resumed(live), changed: isPaused(live) };
  const object = withTemplatePatch(live, patch.type === "template" ? patch : templateChangeOf(live, patch));
  const changed = digestOf(object) !== digestOf(live);
  return { object: changed && patch.type === "template" && patch.resume ? resumed(object) : object, changed };
}
