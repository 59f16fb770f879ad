import type { Limits } from "../../engine/runtime.ts";
import { setImages } from "../../manifests/images.ts";
import { fieldsAt, textAt } from "../../model/data.ts";
import { idOf, type KubeObject, nameOf } from "../../model/object.ts";
import { containersOf, sameTemplate, templateOf } from "../../model/pod-template.ts";
import { type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import { changeTemplate, type TemplateChange, withTemplate } from "../../workloads/template.ts";
import { lastGoodRevision, undoWorkload } from "../../workloads/undo.ts";
import type { OnFailure } from "../options.ts";
import { pauseAll } from "../pause-all.ts";
import { operate, type Session, warnOf } from "../session.ts";
import { limitsOf, onFailureOf } from "../validate.ts";
import { isSeenComplete } from "./aftercare.ts";
import { carryOut, change, type Changed, resourcesOf, type Step, type Written } from "./change.ts";
import { findWorkloads } from "./find.ts";
import { type Look, lookAt } from "./look.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";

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

function stepFor({ cluster }: Session, { live, health, failing }: Look, { images, message }: SetImageOptions): Step {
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

async function rollBack(
  session: Session,
  { written, problems }: Changed,
  looks: readonly Look[],
  limits: Limits,
): Promise<RolloutResult["rollback"]> {
  const undos = written.flatMap(({ step, health, edit: { object, changed } }) => {
    if (!changed) return [];
    const look = looks.find(({ live }) => live === step.live);
    const target = look && lastGoodRevision(look.live, look.revisions, look.failing !== undefined);
    if (target && !sameTemplate(target.template, templateOf(object))) return [{ object, target, health }];
    const message = "it was not rolled back, because there is no good revision to return to";
    warnOf(session, [{ code: "not-rolled-back", object: nameOf(object), message }]);
    return [];
  });
  const toRevision = undos[0]?.target.number;
  if (toRevision === undefined) return undefined;
  session.emit({ type: "rolling-back", toRevision });
  const steps = undos.map(({ object, target, health }): Step => ({
    live: object,
    write: (options) => undoWorkload(session.cluster, object, target, options),
    preview: () => ({ object: withTemplate(object, target), changed: true }),
    detail: `back to revision ${target.number}`,
    // One that had no verdict yet is given up for the same cause.
    leaves: { failing: isSeenComplete(health) ? undefined : problems[0]?.code },
  }));
  const plan = { steps, limits: { ...limits, waitForAll: true } };
  const changed = await carryOut(session, plan);
  const outcome = changed.outcome === "refused" ? "failed" : changed.outcome;
  return { toRevision, outcome, resources: resourcesOf(plan, changed), problems: changed.problems };
}

/** Pausing a Recreate Deployment between its old pods and its new ones would be an outage. */
function isPausable({ edit, health }: Written): boolean {
  return !isSeenComplete(health) && textAt(edit.object, "spec", "strategy", "type") !== "Recreate";
}

/** Sets images, waits for the verdict, and on failure goes back to the last good revision. An abort pauses. */
export function setImage(options: SetImageOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const limits = limitsOf(options);
    const onFailure = onFailureOf(options.onFailure);
    if (Object.keys(options.images).length === 0) {
      throw new Refusal({ code: "usage", message: "No image is given", hint: "Write CONTAINER=IMAGE, or '*=IMAGE'." });
    }
    const workloads = await findWorkloads(session, options);
    refuseIfAny(putImages(structuredClone(workloads), options.images));
    const looks = await Promise.all(workloads.map((live) => lookAt(session, live, limits.policy)));

    const afterwards = async (changed: Changed): Promise<Partial<RolloutResult>> => {
      const { outcome, holdBack, written } = changed;
      const ours = written.filter(({ edit }) => edit.changed);
      const hasFailed = outcome === "failed" || outcome === "timed-out";
      if (outcome === "interrupted" || (hasFailed && onFailure === "pause" && !holdBack)) {
        return {
          paused: await pauseAll(
            session,
            ours.filter(isPausable).map(({ edit }) => idOf(edit.object)),
          ),
        };
      }
      if (!hasFailed || onFailure !== "rollback") return {};
      const reason = ours.length === 0 ? "this command changed nothing" : holdBack;
      if (reason === undefined) return { rollback: await rollBack(session, changed, looks, limits) };
      warnOf(session, [{ code: "not-rolled-back", message: `nothing was rolled back, because ${reason}` }]);
      return {};
    };
    return change(
      session,
      options,
      { steps: looks.map((look) => stepFor(session, look, options)), limits },
      afterwards,
    );
  });
}
