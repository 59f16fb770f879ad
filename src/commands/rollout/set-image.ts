import { keyOf } from "../../model/object.ts";
import { Refusal, refuseIfAny } from "../../model/problem.ts";
import { takeSnapshot, type WorkloadSnapshot } from "../../watch/snapshot.ts";
import { putImages } from "../../workloads/patch.ts";
import type { OnFailure } from "../options.ts";
import { operate } from "../session.ts";
import { onFailureOf, waitOptionsOf } from "../validate.ts";
import { leaving, type Patching, patchWorkloads, rollbackTargetOf } from "./change.ts";
import { findWorkloads } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";

type Images = Readonly<Record<string, string>>;

export type SetImageOptions = RolloutOptions & {
  /** The image for each container of a given name, init containers included. `*` stands for all the others. */
  images: Images;
  onFailure?: OnFailure;
  /** The change cause. It defaults to the command. */
  message?: string;
};

function settingImages(snapshot: WorkloadSnapshot, { images, message }: SetImageOptions): Patching {
  const pairs = Object.entries(images)
    .map(([name, image]) => `${name}=${image}`)
    .join(" ");
  const changeCause = message ?? `tiderun set image ${pairs}`;
  return {
    live: snapshot.live,
    patch: { type: "images", images, changeCause },
    reason: pairs,
    leaves: leaving(snapshot),
  };
}

/** Sets images, waits for the verdict, and on failure goes back to the last good revision. An abort pauses. */
export function setImage(options: SetImageOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const waits = waitOptionsOf(options);
    const onFailure = onFailureOf(options.onFailure);
    if (Object.keys(options.images).length === 0) {
      throw new Refusal({ code: "usage", message: "No image is given", hint: "Write CONTAINER=IMAGE, or '*=IMAGE'." });
    }
    const workloads = await findWorkloads(session, options);
    refuseIfAny(putImages(structuredClone(workloads), options.images));
    const snapshots = await Promise.all(workloads.map((live) => takeSnapshot(session, live, waits.health)));

    const targets = new Map(snapshots.map((snapshot) => [keyOf(snapshot.live), rollbackTargetOf(snapshot)]));
    const patches = snapshots.map((snapshot) => settingImages(snapshot, options));
    return patchWorkloads(session, options, patches, waits, {
      onFailure,
      targetOf: (live) => targets.get(keyOf(live)),
    });
  });
}
