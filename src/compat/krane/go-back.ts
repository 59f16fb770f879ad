// `--on-failure rollback` with no record: back to what this deploy found.
import { draftPlan } from "../../commands/release/draft.ts";
import { type Session, warnOf } from "../../commands/session.ts";
import { claimOwnersAmong } from "../../engine/read.ts";
import { type GroupResult, runGroup } from "../../engine/run.ts";
import { outcomeOfError } from "../../kube/outcome.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import { isTask } from "../../model/kinds.ts";
import { LAST_APPLIED } from "../../model/marks.ts";
import { type KubeObject, withAnnotations } from "../../model/object.ts";
import type { RollbackResult } from "../../model/result.ts";
import { manifestOf } from "../../plan/live-to-manifest.ts";
import { toDesired } from "../../plan/resolve.ts";
import { planGroup } from "../../plan/steps.ts";
import type { ApplyPolicy, Group } from "../../plan/types.ts";
import { removalsAmong } from "./removals.ts";
import { situationOf } from "./survey.ts";

const RULES: ApplyPolicy = { rollback: "automatic", forceConflicts: true, adopt: true };

/** There are no revisions here, and to `rollout undo` this number means the previous state. */
const PREVIOUS = 0;

function asFound(live: KubeObject): KubeObject {
  const lastApplied = live.metadata.annotations?.[LAST_APPLIED];
  return lastApplied ? withAnnotations(manifestOf(live), { [LAST_APPLIED]: lastApplied }) : manifestOf(live);
}

/** Undefined, with a warning, when the failure is better left in place. */
export async function goBack(
  session: Session,
  { changes, removals }: Group,
  { journal, noRollbackReason }: GroupResult,
  limits: WaitOptions,
): Promise<RollbackResult | undefined> {
  const touched = [
    ...changes.filter(({ key, action }) => journal.attempted.has(key) && action !== "unchanged"),
    ...removals.filter(({ key }) => journal.dropped.has(key)),
  ];
  const desired = touched.flatMap(({ live, type }) =>
    live && !isTask(live) ? [toDesired({ object: asFound(live) }, type)] : [],
  );
  const created = touched.flatMap(({ key, live, type }) => {
    const stored = journal.stored.get(key);
    return stored && !live ? [{ live: stored, type }] : [];
  });
  const isFirst = changes.every(({ live }) => !live);
  const reason = noRollbackReason ?? (isFirst ? "none of these objects was there before" : undefined);
  if (reason) {
    warnOf(session, [{ code: "not-rolled-back", message: `nothing was rolled back, because ${reason}` }]);
    return undefined;
  }

  session.emit({ type: "rolling-back", toRevision: PREVIOUS });
  try {
    const claimOwners = await claimOwnersAmong(
      session,
      created.map(({ live }) => live),
    );
    const draft = await draftPlan(session, {
      desired,
      situation: await situationOf(session, desired),
      rules: RULES,
      revision: PREVIOUS,
      reviseRemovals: () => removalsAmong(created, desired, { claimOwners, lacksEjson: false }, RULES),
    });
    const group = planGroup(draft.changes, draft.removals, RULES);
    const { outcome, resources, problems } = await runGroup(session, group, { rules: RULES, limits });
    return { toRevision: PREVIOUS, outcome, resources, problems };
  } catch (error) {
    return { toRevision: PREVIOUS, resources: [], ...outcomeOfError(error, session.signal, true) };
  }
}
