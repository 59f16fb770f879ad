import { idOf, type KubeObject } from "../../model/object.ts";
import { containersOf, sameTemplate, templateOf } from "../../model/pod-template.ts";
import { type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import { setImages } from "../../sources/images.ts";
import { fieldsAt, textAt } from "../../util/data.ts";
import { takeSnapshot, type WorkloadSnapshot } from "../../watch/snapshot.ts";
import type { WorkloadRevision } from "../../workloads/revisions.ts";
import { changeTemplate, type TemplateChange, withTemplate } from "../../workloads/template.ts";
import type { OnFailure } from "../options.ts";
import { operate, type Session } from "../session.ts";
import { onFailureOf, waitOptionsOf } from "../validate.ts";
import { change, type Step } from "./change.ts";
import { findWorkloads } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";
import { recover, wayBackFrom } from "./recover.ts";

type Images = Readonly<Record<string, string>>;

export type SetImageOptions = RolloutOptions & {
  /** The image for each container of a given name, init containers included. `*` stands for all the others. */
  images: Images;
  onFailure?: OnFailure;
  /** The change cause. It defaults to the command. */
  message?: string;
};

/** Changes the workloads in place, and returns what is wrong with the images. */
function putImages(workloads: readonly KubeObject[], { "*": others, ...named }: Images): Problem[] {
  const names = workloads.flatMap(containersOf).map((container) => textAt(container, "name") ?? "");
  const rest = others === undefined ? {} : Object.fromEntries(names.map((name) => [name, others]));
  return setImages(
    workloads.map((object) => ({ object })),
    { ...rest, ...named },
  );
}

function stepFor(
  { cluster }: Session,
  { live, health, failing }: WorkloadSnapshot,
  { images, message }: SetImageOptions,
): Step {
  const pairs = Object.entries(images)
    .map(([name, image]) => `${name}=${image}`)
    .join(" ");
  const changeOf = (workload: KubeObject): TemplateChange => {
    const copy = structuredClone(workload);
    putImages([copy], images);
    return { template: fieldsAt(copy, "spec", "template"), changeCause: message ?? `tiderun set image ${pairs}` };
  };
  const changed = !sameTemplate(changeOf(live).template, templateOf(live));
  return {
    live,
    write: (options) => changeTemplate(cluster, idOf(live), changeOf, options),
    preview: () => ({ object: changed ? withTemplate(live, changeOf(live)) : live, changed }),
    detail: pairs,
    leaves: { health, failing },
  };
}

/** Sets images, waits for the verdict, and on failure goes back to the last good revision. An abort pauses. */
export function setImage(options: SetImageOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const limits = waitOptionsOf(options);
    const onFailure = onFailureOf(options.onFailure);
    if (Object.keys(options.images).length === 0) {
      throw new Refusal({ code: "usage", message: "No image is given", hint: "Write CONTAINER=IMAGE, or '*=IMAGE'." });
    }
    const workloads = await findWorkloads(session, options);
    refuseIfAny(putImages(structuredClone(workloads), options.images));
    const looks = await Promise.all(workloads.map((live) => takeSnapshot(session, live, limits.policy)));

    const wayBack = (live: KubeObject): WorkloadRevision | undefined =>
      looks.filter((look) => look.live === live).map(wayBackFrom)[0];
    const steps = looks.map((look) => stepFor(session, look, options));
    return change(session, options, { steps, limits }, (changed) =>
      recover(session, changed, { limits, onFailure, wayBack }),
    );
  });
}
