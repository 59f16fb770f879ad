import { warnOf } from "../../kube/runtime.ts";
import { about, type Problem } from "../../model/problem.ts";
import { takeSnapshot, type WorkloadSnapshot } from "../../watch/snapshot.ts";
import { isPaused } from "../../workloads/pause.ts";
import { chooseRevision, type UndoChoice } from "../../workloads/undo.ts";
import { operate } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { leaving, type Patching, patchWorkloads } from "./change.ts";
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
function undoing(snapshot: WorkloadSnapshot, { target: { template, changeCause, number } }: UndoChoice): Patching {
  const { live, healthRule } = snapshot;
  return {
    live,
    healthRule,
    patch: { type: "template", template, changeCause, resume: true },
    reason: `back to revision ${number}${isPaused(live) ? ", and no longer paused" : ""}`,
    leaves: leaving(snapshot),
  };
}

/** Gives each workload an earlier revision's pod template, and waits for the verdict. */
export function rolloutUndo(options: RolloutUndoOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    const waits = { ...waitOptionsOf(options), waitForAll: true };
    const { workloads, ruleOf } = await findWorkloads(session, options);
    checkRevision("--to-revision", options.toRevision, workloads);
    const snapshots = await Promise.all(
      workloads.map((live) => takeSnapshot(session, live, waits.health, ruleOf(live))),
    );
    const undos = snapshots.map((snapshot) => ({
      snapshot,
      choice: chooseRevision(snapshot.live, snapshot.revisions, options.toRevision),
    }));
    for (const { snapshot, choice } of undos) warnOf(session, warningsFor(snapshot, choice));

    const patches = undos.map(({ snapshot, choice }) => undoing(snapshot, choice));
    const restored = undos.length === 1 ? undos[0]?.choice.target.number : undefined;
    return { ...(await patchWorkloads(session, options, patches, waits)), restored };
  });
}
