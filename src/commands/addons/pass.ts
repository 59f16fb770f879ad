// One pass over the folder, under the lock.
import type { GroupResult } from "../../engine/run.ts";
import { outcomeOfError } from "../../kube/outcome.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import { keyOf } from "../../model/object.ts";
import type { RecordedManifest } from "../../model/record.ts";
import type { Outcome, ResourceResult } from "../../model/result.ts";
import { asRecorded } from "../../plan/resolve.ts";
import type { ApplyPolicy } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { authorOf } from "../../release/author.ts";
import { digestOfAll, nextNumber, summarise } from "../../release/revisions.ts";
import { areVersions } from "../../strategies/addon-versions.ts";
import type { PartialResult as Ending } from "../session.ts";
import { type Addon, isShared } from "./components.ts";
import { draftFolder, type FolderDraft } from "./draft.ts";
import { type Ledger, openLedger } from "./ledger.ts";
import { restoreAddon, type Restored } from "./restore.ts";

/** `digest` is of the add-on's manifests. `rollback` is the outcome of putting it back, when that was tried. */
export type AddonResult = { name: string; digest: string; outcome: Outcome; rollback?: Outcome };

export type Pass = { rules: ApplyPolicy; limits: WaitOptions; skips?: (name: string, digest: string) => boolean };

type Synced = { addon: Addon; result: GroupResult; restored?: Restored };

/** The worst first. */
const OUTCOMES: readonly Outcome[] = ["unknown", "interrupted", "failed", "timed-out", "refused", "succeeded"];

async function syncOne(
  session: ReleaseSession,
  addon: Addon,
  ledger: Ledger,
  folder: FolderDraft,
  rules: ApplyPolicy,
): Promise<Synced> {
  const result = await ledger.run(addon, rules);
  if (result.outcome !== "failed" && result.outcome !== "timed-out") return { addon, result };
  if (!result.noRollbackReason) session.emit({ type: "note", message: `the add-on ${addon.name} failed` });
  const restored = result.noRollbackReason
    ? undefined
    : await restoreAddon(session, addon, result, ledger, folder.situation);
  if (restored)
    session.emit({
      type: "note",
      message: `the add-on ${addon.name} ${restored.outcome === "succeeded" ? "is back as it was" : "could not be put back"}`,
    });
  else {
    const message = `the add-on ${addon.name} was not rolled back, because ${result.noRollbackReason ?? "it has no earlier version"}`;
    session.emit({ type: "warning", warning: { code: "not-rolled-back", message } });
  }
  return { addon, result, restored };
}

function resourcesOf({ result, restored }: Synced): ResourceResult[] {
  const undone = new Map(
    restored?.resources.filter(({ action }) => action !== "unchanged").map((resource) => [keyOf(resource), resource]),
  );
  return result.resources.map((resource) => {
    const after = undone.get(keyOf(resource));
    return after
      ? { ...after, ...(resource.state === "failed" && { state: resource.state, detail: resource.detail }) }
      : resource;
  });
}

/** A revision holds each add-on as it was last good, which is what a later failure returns to. */
async function record(
  session: ReleaseSession,
  folder: FolderDraft,
  ledger: Ledger,
  synced: readonly Synced[],
  outcome: Outcome,
): Promise<number | undefined> {
  const { revisions } = folder.store.head;
  const proven = synced
    .filter(({ result }) => result.complete)
    .flatMap(({ addon }) => addon.changes.filter(({ unmanaged }) => !unmanaged));
  const passed = synced.filter(({ result }) => result.outcome === "succeeded").map(({ addon }) => addon);
  const changes = summarise(
    passed.flatMap((addon) => addon.changes),
    passed.flatMap((addon) => addon.removals),
  );
  if (
    changes.length === 0 &&
    !proven.some(({ differsFromLastGood }) => differsFromLastGood) &&
    revisions.at(-1)?.digest === folder.digest
  ) {
    await ledger.save();
    return revisions.at(-1)?.revision;
  }
  const provenKeys = new Set(proven.map(({ key }) => key));
  const onTrial = folder.draft.changes.filter(
    ({ key, differsFromLastGood }) => differsFromLastGood && !provenKeys.has(key),
  );
  // An old version that had to be stopped first is still what its successor's failure returns to.
  const isFallback = ({ object }: RecordedManifest): boolean =>
    onTrial.some((change) => areVersions(change.object, object));
  const good = new Map([
    ...[...ledger.lastGood].filter(([key, manifest]) => ledger.inventory().has(key) || isFallback(manifest)),
    ...proven.map((change) => [change.key, asRecorded(change)] as const),
  ]);
  const revision = {
    revision: nextNumber(revisions),
    time: new Date().toISOString(),
    outcome: outcome === "refused" ? "failed" : outcome,
    good: outcome === "succeeded",
    ...(await authorOf({ ...session, signal: new AbortController().signal }, undefined)),
    changes,
    digest: folder.digest,
  };
  await ledger.save([{ revision, contents: { manifests: [...good.values()] } }]);
  return revision.revision;
}

export async function syncPass(
  session: ReleaseSession,
  manifests: readonly RecordedManifest[],
  { rules, limits, skips }: Pass,
): Promise<Ending<{ addons: AddonResult[] }>> {
  const folder = await draftFolder(session, manifests, rules, true);
  const ledger = await openLedger(session, folder, limits);
  const due = folder.addons.filter(({ name, changes }) => !skips?.(name, digestOfAll(changes)));
  const all = due.flatMap(({ changes }) => changes);
  const writes = all.filter(({ action }) => action !== "unchanged" && action !== "kept").length;
  session.emit({ type: "planned", writes, unchanged: all.length - writes });

  const defined = await Promise.all(
    due.map(async (whole) => {
      const addon = { name: whole.name, changes: whole.changes.filter(isShared), removals: [] };
      return { whole, addon, result: await ledger.run(addon, rules) };
    }),
  );
  const own = await Promise.all(
    defined.map(async ({ whole, ...definitions }): Promise<Synced & { digest: string }> => {
      const digest = digestOfAll(whole.changes);
      if (definitions.result.outcome !== "succeeded") return { ...definitions, digest };
      const rest = { ...whole, changes: whole.changes.filter((change) => !isShared(change)) };
      return { ...(await syncOne(session, rest, ledger, folder, rules)), digest };
    }),
  );

  const synced: Synced[] = [...defined.filter(({ result }) => result.outcome === "succeeded"), ...own];
  const outcome =
    OUTCOMES.find((word) =>
      synced.some(
        ({ result, restored }) => result.outcome === word || (word === "unknown" && restored?.outcome === word),
      ),
    ) ?? "succeeded";
  const ended = {
    outcome:
      outcome === "refused" && synced.some(({ result }) => result.journal.attempted.size > 0) ? "failed" : outcome,
    resources: synced.flatMap(resourcesOf),
    problems: synced.flatMap(({ result, restored }) => [...result.problems, ...(restored?.problems ?? [])]),
    addons: own.map(({ addon, digest, result, restored }) => ({
      name: addon.name,
      digest,
      outcome: result.outcome,
      rollback: restored?.outcome,
    })),
  };
  if (outcome === "unknown") return ended;
  try {
    return { ...ended, revision: await record(session, folder, ledger, synced, outcome) };
  } catch (error) {
    return {
      ...ended,
      outcome: "unknown",
      problems: [...ended.problems, ...outcomeOfError(error, session.signal, true).problems],
    };
  }
}
