import { isRolling } from "../../model/kinds.ts";
import { withAnnotations } from "../../model/object.ts";
import { CHANGE_CAUSE, sameTemplate, templateOf } from "../../model/pod-template.ts";
import { misuse, refuseIfAny } from "../../model/problem.ts";
import { loadManifests } from "../../sources/load.ts";
import { putImages } from "../../workloads/patch.ts";
import { refuseDecrypted } from "../generators/encrypted.ts";
import { type GeneratorResult, offline } from "../generators/result.ts";
import { changeCauseOf, requireImages, type SetImageOptions } from "./set-image.ts";

/** Gives all of the manifests, with their images set. It reads no cluster, and records a cause only when asked to. */
export function setImageLocally(options: SetImageOptions): Promise<GeneratorResult> {
  const { files, recursive, kustomize, objects, stdin, namespace, targets = [], images, message } = options;
  return offline(options, async (signal) => {
    requireImages(images);
    if (targets.length > 0 || options.selector !== undefined || options.all || !(files ?? kustomize ?? objects))
      throw misuse("--local takes its workloads from files alone", "Give -f or -k, and no name, -l or --all.");
    const loaded = await loadManifests({ files, recursive, kustomize, objects, stdin }, { namespace, signal });
    refuseIfAny(loaded.problems);
    const before = loaded.manifests.map(({ object }) => object);
    refuseDecrypted(before, loaded);
    const after = structuredClone(before);
    refuseIfAny(putImages(after, images));

    const cause = options.record || message !== undefined ? changeCauseOf(options) : undefined;
    const recorded = after.map((object, index) => {
      const original = before[index];
      const rolls = isRolling(object) && !sameTemplate(templateOf(object), original && templateOf(original));
      return rolls && cause !== undefined ? withAnnotations(object, { [CHANGE_CAUSE]: cause }) : object;
    });
    return { objects: recorded, notes: [], warnings: loaded.warnings };
  });
}
