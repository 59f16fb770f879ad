// What a rollback that nobody chose object by object leaves on the new version.
import { exemptionFactsOf } from "../../engine/undo-rounds.ts";
import { isComplete } from "../../health/assess.ts";
import type { Judging } from "../../model/judging.ts";
import type { Key } from "../../model/object.ts";
import type { UndoEntry } from "../../model/record.ts";
import { exemptionsOf, mayHaveNoReadyUpdate, runsOnData } from "../../plan/exemptions.ts";
import { keysOf, type Live } from "../../plan/types.ts";
import type { Exemption } from "../../plan/undo-input.ts";
import type { ReleaseSession } from "../../release/access.ts";

/** What stays on the new version, as after a failure. A rollout that has had no verdict gets one before it stays. */
export async function exemptionsFor(
  session: ReleaseSession,
  entries: readonly UndoEntry[],
  live: Live,
  rules: Judging["health"],
): Promise<Map<Key, Exemption>> {
  const facts = await exemptionFactsOf(session, entries, live);
  const unfinished = facts.written.filter(
    (one) => runsOnData(one.live, facts.claimOwners) && !isComplete(one.live, rules),
  );
  const failed = new Set(keysOf(unfinished.filter((one) => mayHaveNoReadyUpdate(one.live))));
  const reasons = exemptionsOf({ ...facts, failed, brokenByRollback: new Map() });
  const awaited = new Set(keysOf(unfinished.filter(({ before }) => before)));
  return new Map([...reasons].map(([key, reason]) => [key, { reason, awaited: awaited.has(key) }]));
}
