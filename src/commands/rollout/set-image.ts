import { ifAllowed } from "../../kube/api-error.ts";
import { isRolling } from "../../model/kinds.ts";
import { type Key, keyOf, type KubeObject } from "../../model/object.ts";
import { CHANGE_CAUSE, templateOf } from "../../model/pod-template.ts";
import { Refusal, refuseIfAny } from "../../model/problem.ts";
import { takeSnapshot } from "../../watch/snapshot.ts";
import { putImages } from "../../workloads/patch.ts";
import { IMAGE_TYPES } from "../../workloads/workload.ts";
import type { OnFailure } from "../options.ts";
import { operate } from "../session.ts";
import { onFailureOf, waitOptionsOf } from "../validate.ts";
import { leaving, type Patching, patchWorkloads, type WorkloadRollbackTarget, rollbackTargetOf } from "./change.ts";
import { findWorkloads } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";

type Images = Readonly<Record<string, string>>;

export type SetImageOptions = RolloutOptions & {
  /** The image for each container of a given name, init containers included. `*` stands for all the others. */
  images: Images;
  onFailure?: OnFailure;
  /** The change cause. It defaults to the command. */
  message?: string;
  /** False leaves no change cause. */
  record?: boolean;
  /** The field manager to write as, in place of `tiderun-edit`. */
  fieldManager?: string;
};

export function requireImages(images: Images): void {
  if (Object.keys(images).length > 0) return;
  throw new Refusal({ code: "usage", message: "No image is given", hint: "Write CONTAINER=IMAGE, or '*=IMAGE'." });
}

function pairsOf(images: Images): string {
  return Object.entries(images)
    .map(([name, image]) => `${name}=${image}`)
    .join(" ");
}

export function changeCauseOf({ images, message, record }: SetImageOptions): string | undefined {
  return message ?? (record === false ? undefined : `tiderun set image ${pairsOf(images)}`);
}

/** Sets images, waits for the verdict, and on failure goes back to the last good revision. An abort pauses. */
export function setImage(options: SetImageOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const waits = waitOptionsOf(options);
    const onFailure = onFailureOf(options.onFailure);
    const { images, fieldManager: manager } = options;
    requireImages(images);
    const { workloads, ruleOf } = await findWorkloads(session, options, IMAGE_TYPES);
    refuseIfAny(putImages(structuredClone(workloads), images));

    const patch = { type: "images", images, changeCause: changeCauseOf(options), manager } as const;
    const targets = new Map<Key, WorkloadRollbackTarget | undefined>();
    const patchingOf = async (live: KubeObject): Promise<Patching> => {
      const healthRule = ruleOf(live);
      const reading = isRolling(live)
        ? takeSnapshot(session, live, waits.health, healthRule)
        : Promise.resolve(undefined);
      // With no verdict to give, an account that may touch nothing but the workload can do without its revisions.
      const snapshot = await (options.wait === false ? ifAllowed(reading) : reading);
      const found = { template: templateOf(live) ?? {}, changeCause: live.metadata.annotations?.[CHANGE_CAUSE] };
      targets.set(keyOf(live), snapshot ? rollbackTargetOf(snapshot) : found);
      return { live, healthRule, patch, reason: pairsOf(images), leaves: snapshot && leaving(snapshot) };
    };
    return patchWorkloads(session, options, await Promise.all(workloads.map(patchingOf)), waits, {
      onFailure,
      targetOf: (live) => targets.get(keyOf(live)),
    });
  });
}
