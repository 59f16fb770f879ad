// Puts back what a failed deploy wrote, apart from the exemptions. If that breaks what worked, a second round mends it.

import type { Session } from "../kube/runtime.ts";
import { isWorkload } from "../model/kinds.ts";
import { type Key, keyOf, nameOf } from "../model/object.ts";
import { isAbout } from "../model/problem.ts";
import type { UndoEntry } from "../model/record.ts";
import type { ResourceResult, RollbackResult } from "../model/result.ts";
import { isJudged } from "../plan/changes.ts";
import { type ExemptionFacts, exemptionsOf, runsOnData } from "../plan/exemptions.ts";
import { keysOf, type Live } from "../plan/types.ts";
import { type Exemption, undoManifests } from "../plan/undo-input.ts";
import { isAsItWas } from "../plan/undo.ts";
import { undoOf } from "../release/deploy-ledger.ts";
import { uniqueBy } from "../util/data.ts";
import { hasFailedRun } from "../watch/verdict.ts";
import { claimOwnersAmong } from "./claim-owners.ts";
import type { Execution } from "./execute.ts";
import { readLiveState } from "./live-state.ts";
import type { Profile } from "./profile.ts";
import { type Pipeline, resultOf } from "./result.ts";

type Facts = Pick<ExemptionFacts, "written" | "untouched" | "claimOwners">;
type RoundResult = Omit<RollbackResult, "toRevision">;

const BROKEN = "it fails on the old version, and had passed on the new";

/** What decides the exemptions from an undo, apart from the verdicts. */
export async function exemptionFactsOf(session: Session, entries: readonly UndoEntry[], live: Live): Promise<Facts> {
  const written = entries.flatMap((undo) => {
    const { id, object } = undo;
    const current = live.get(keyOf(id));
    return current && !isAsItWas(undo, current) ? [{ key: keyOf(id), live: current, before: object }] : [];
  });
  const keys = new Set(keysOf(written));
  const untouched = [...live].flatMap(([key, object]) => (keys.has(key) ? [] : [object]));
  return {
    written,
    untouched,
    claimOwners: await claimOwnersAmong(
      session,
      written.map((one) => one.live),
    ),
  };
}

function failedIn({ changes, problems, health }: Execution): Key[] {
  return keysOf(
    changes.filter(
      ({ key, object }) => health.get(key)?.state === "failed" || problems.some((one) => isAbout(one, object)),
    ),
  );
}

/** The holders of data whose rollout had no verdict yet when the deploy failed. They get one before they stay. */
function undecidedIn({ changes, health }: Execution, { written, claimOwners }: Facts): Set<Key> {
  const waiting = new Set(
    keysOf(changes.filter((one) => isJudged(one) && (health.get(one.key)?.state ?? "waiting") === "waiting")),
  );
  return new Set(
    keysOf(written.filter(({ key, live, before }) => before && waiting.has(key) && runsOnData(live, claimOwners))),
  );
}

/** The second round's results, with what the first had already put back. */
function afterBothRounds(first: RoundResult, second: RoundResult, exempt: ReadonlyMap<Key, Exemption>): RoundResult {
  const earlier = new Map(first.resources.map((resource) => [keyOf(resource), resource]));
  const later = second.resources.map((resource): ResourceResult => {
    const { state: _state, ...rest } = resource;
    const reason = exempt.get(keyOf(resource))?.reason;
    if (reason) return { ...rest, action: "kept", detail: reason };
    return resource.action === "unchanged"
      ? { ...resource, action: earlier.get(keyOf(resource))?.action ?? "unchanged" }
      : resource;
  });
  return { ...second, resources: uniqueBy([...later, ...first.resources], keyOf) };
}

export async function undoInRounds(
  session: Session,
  deploy: Execution,
  entries: readonly UndoEntry[],
  profile: Profile,
  run: Pipeline,
): Promise<RoundResult> {
  const readLive = async (): Promise<Live> => (await readLiveState(session, [], profile.ledger)).live;
  await session.cluster.discover({ refresh: true, signal: session.signal });
  const live = await readLive();
  const facts = await exemptionFactsOf(session, entries, live);
  const undecided = undecidedIn(deploy, facts);
  const exemptionsGiven = (alsoFailed: readonly Key[], broken: readonly Key[]): Map<Key, Exemption> => {
    const failed = new Set([...failedIn(deploy), ...alsoFailed]);
    const reasons = exemptionsOf({ ...facts, failed, brokenByRollback: new Map(broken.map((key) => [key, BROKEN])) });
    return new Map([...reasons].map(([key, reason]) => [key, { reason, awaited: undecided.has(key) }]));
  };

  const exempt = exemptionsGiven([], []);
  const first = await run(
    session,
    { manifests: undoManifests(entries, live, exempt, failedIn(deploy)), isChecked: true },
    profile,
  );
  const [round] = first.components;
  if (!round || !hasFailedRun(round)) return resultOf(first);

  const failed = round.changes.filter(({ key }) => round.health.get(key)?.state === "failed");
  const wasPutBack = (key: Key): boolean => round.journal.stored.has(key);
  const broken = failed.filter(
    ({ key, object }) => isWorkload(object) && wasPutBack(key) && deploy.health.get(key)?.state === "ready",
  );
  const overdue = failed.filter(({ key }) => exempt.get(key)?.awaited);
  if (broken.length === 0 && overdue.length === 0) return resultOf(first);
  for (const { object } of broken)
    session.emit({ type: "note", message: `${nameOf(object)} goes forward again: ${BROKEN}` });

  const exemptNow = exemptionsGiven(keysOf(overdue), keysOf(broken));
  // To go forward is to undo the first round.
  const forward = undoOf({ ...round, state: first.state }).filter(
    ({ id }) => exemptNow.has(keyOf(id)) && wasPutBack(keyOf(id)),
  );
  const manifests = undoManifests(
    uniqueBy([...forward, ...entries], ({ id }) => keyOf(id)),
    await readLive(),
    new Map([...exemptNow].filter(([key]) => !forward.some(({ id }) => keyOf(id) === key))),
    failedIn(deploy),
  );
  const second = await run(session, { manifests, isChecked: true }, profile);
  return afterBothRounds(resultOf(first), resultOf(second), exemptNow);
}
