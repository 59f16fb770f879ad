import type { WriteOptions } from "../../kube/types.ts";
import { idOf } from "../../model/object.ts";
import { sameTemplate, templateOf } from "../../model/pod-template.ts";
import { about, type Problem } from "../../model/problem.ts";
import { takeSnapshot, type WorkloadSnapshot } from "../../watch/snapshot.ts";
import { isPaused, resumed, resumeWorkload } from "../../workloads/pause.ts";
import { withTemplate } from "../../workloads/template.ts";
import { chooseRevision, type UndoChoice, undoWorkload } from "../../workloads/undo.ts";
import type { Edit } from "../../workloads/workload.ts";
import { operate, type Session, warnOf } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { change, type Step } from "./change.ts";
import { checkRevision, findWorkloads } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";

export type RolloutUndoOptions = RolloutOptions & {
  /** Defaults to the latest earlier revision that is not known to have failed. */
  toRevision?: number;
};

function warningsFor({ live }: WorkloadSnapshot, { target, skipped }: UndoChoice): Problem[] {
  const subject = { code: "failed-revision", ...about(live) } as const;
  return [
    ...skipped.map(({ number, failure }) => ({
      ...subject,
      message: `skipped revision ${number}, which failed (${failure})`,
      hint: `To use it anyway, give --to-revision ${number}.`,
    })),
    ...(target.failure && !target.current
      ? [{ ...subject, message: `revision ${target.number} failed when it was last tried (${target.failure})` }]
      : []),
  ];
}

/** A pause would hold back the very rollout that was asked for, so it ends. */
function stepFor({ cluster }: Session, { live, health, failing }: WorkloadSnapshot, { target }: UndoChoice): Step {
  const changes = !sameTemplate(target.template, templateOf(live));
  const write = async (options: WriteOptions): Promise<Edit> => {
    const { object, changed } = await undoWorkload(cluster, live, target, options);
    if (!changed || !isPaused(object)) return { object, changed };
    if (options.dryRun) return { object: resumed(object), changed };
    // Half an undo is of no use, so no signal stops this second write.
    return { object: (await resumeWorkload(cluster, idOf(live))).object, changed };
  };
  return {
    live,
    write,
    preview: () => ({ object: changes ? resumed(withTemplate(live, target)) : live, changed: changes }),
    detail: `back to revision ${target.number}${isPaused(live) ? ", and no longer paused" : ""}`,
    leaves: { health, failing },
  };
}

/** Gives each workload an earlier revision's pod template, and waits for the verdict. */
export function rolloutUndo(options: RolloutUndoOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const limits = { ...waitOptionsOf(options), waitForAll: true };
    const workloads = await findWorkloads(session, options);
    checkRevision("--to-revision", options.toRevision, workloads);
    const looks = await Promise.all(workloads.map((live) => takeSnapshot(session, live, limits.policy)));
    const undos = looks.map((look) => ({
      look,
      choice: chooseRevision(look.live, look.revisions, options.toRevision),
    }));
    for (const { look, choice } of undos) warnOf(session, warningsFor(look, choice));

    const steps = undos.map(({ look, choice }) => stepFor(session, look, choice));
    const restored = undos.length === 1 ? undos[0]?.choice.target.number : undefined;
    return { ...(await change(session, options, { steps, limits })), restored };
  });
}
