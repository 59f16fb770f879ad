// From a folder to a checked plan for each of its add-ons. Nothing here writes.
import { relative, sep } from "node:path";
import { emptySurvey, listIn, lookUp } from "../../engine/read.ts";
import { applySetIdOf, PART_OF } from "../../model/marks.ts";
import { idOf, keyOf, nameOf } from "../../model/object.ts";
import { referencesOf } from "../../model/pod-template.ts";
import { locationOf, Refusal, refuseIfAny } from "../../model/problem.ts";
import type { RecordedManifest } from "../../model/record.ts";
import { TYPES } from "../../model/resource-type.ts";
import { markConfig } from "../../plan/config-mark.ts";
import { reasonToKeep } from "../../plan/removals.ts";
import type { ApplyPolicy, Change, Desired, LiveState, Removal } from "../../plan/types.ts";
import { recordPermissions, type ReleaseSession, storeOf } from "../../release/access.ts";
import { digestOfAll } from "../../release/revisions.ts";
import { isFolder } from "../../sources/folder.ts";
import { filesAt } from "../../sources/sources.ts";
import {
  areVersions,
  isAddonWorkload,
  withPredecessors,
  withVersionedSelectors,
} from "../../strategies/addon-versions.ts";
import { groupBy } from "../../util/data.ts";
import { type Draft, draftPlan } from "../release/draft.ts";
import { loadInput, place } from "../release/input.ts";
import { type Surveyed, surveyRelease } from "../release/situation.ts";
import { type Session, warnOf } from "../session.ts";
import { type Addon, splitByAddon, withModes } from "./components.ts";

const WORKLOAD_TYPES = [TYPES.Deployment, TYPES.DaemonSet, TYPES.ReplicationController];

export type FolderDraft = Surveyed & { draft: Draft; addons: Addon[]; digest: string };

/** Refuses the whole folder while any file in it cannot be read, since what that file holds would look removed. */
export async function loadFolder(session: Session, folder: string): Promise<RecordedManifest[]> {
  if (!(await isFolder(folder)))
    throw new Refusal({ code: "unreadable-input", source: folder, message: "there is no such folder" });
  const files = await filesAt(folder, { recursive: true });
  const addons = groupBy(files, (file) => relative(folder, file).split(sep)[0] ?? "");
  const inputs = await Promise.all(
    [...addons].map(async ([addon, own]) => ({ addon, ...(await loadInput(session, { files: own })) })),
  );
  refuseIfAny(inputs.flatMap(({ problems }) => problems));
  const manifests = inputs.flatMap(({ addon, manifests: own }) => own.map((manifest) => ({ ...manifest, addon })));
  if (manifests.length > 0) return manifests;
  throw new Refusal({
    code: "no-objects",
    source: folder,
    message: "the folder holds no add-ons",
    hint: "To remove them all, use tiderun delete.",
  });
}

/** Other versions of the folder's workloads that we did not deploy. A provider's own add-ons look just like them. */
async function unrecordedVersions(
  session: ReleaseSession,
  desired: readonly Desired[],
  { inventory }: LiveState,
): Promise<{ removal: Removal; successor: Desired }[]> {
  const workloads = desired.filter(({ object, unmanaged }) => isAddonWorkload(object) && !unmanaged);
  const wanted = new Set(desired.map(({ key }) => key));
  const isRecorded = (key: string, label: string | undefined): boolean =>
    inventory.has(key) && label === applySetIdOf(session.release);
  const lists = await Promise.all(
    WORKLOAD_TYPES.map(async (type) => {
      const present = await listIn(
        session,
        [type],
        workloads.map(({ object }) => object.metadata.namespace),
      );
      return (present ?? []).flatMap((live) => {
        const key = keyOf(live);
        const isStranger =
          !wanted.has(key) && !isRecorded(key, live.metadata.labels?.[PART_OF]) && !live.metadata.deletionTimestamp;
        const successor = isStranger && workloads.find(({ object }) => areVersions(object, live));
        return successor ? [{ removal: { key, id: idOf(live), type, live }, successor }] : [];
      });
    }),
  );
  return lists.flat();
}

export async function orderVersions(
  session: Session,
  changes: readonly Change[],
  removals: readonly Removal[],
): Promise<Change[]> {
  const claims = emptySurvey();
  const used = removals.flatMap(({ live }) =>
    referencesOf(live).flatMap(({ kind, name }) =>
      kind === "PersistentVolumeClaim"
        ? [{ id: { group: "", kind, namespace: live.metadata.namespace, name }, type: TYPES[kind] }]
        : [],
    ),
  );
  await lookUp(session, claims, used);
  return changes.map((change) => withPredecessors(change, removals, claims.live));
}

function refuseWrongFolder(addons: readonly Addon[], { inventory }: LiveState): void {
  const removed = addons.filter(({ changes, removals }) => changes.length === 0 && removals.some(({ keep }) => !keep));
  const keepsAny = addons.some(
    ({ changes, removals }) =>
      changes.length > 0 && (removals.length > 0 || changes.some(({ key }) => inventory.has(key))),
  );
  if (removed.length < 2 || keepsAny) return;
  const message = `this folder has none of the recorded add-ons, so all ${removed.length} would be deleted`;
  throw new Refusal({
    code: "needs-confirmation",
    message,
    hint: "Check the folder. If this is what you mean, add --yes.",
  });
}

export async function draftFolder(
  session: ReleaseSession,
  manifests: readonly RecordedManifest[],
  rules: ApplyPolicy,
  willRun: boolean,
): Promise<FolderDraft> {
  const [placed, store] = await Promise.all([place(session, manifests), storeOf(session, "addons")]);
  const surveyed = await surveyRelease(session, placed.desired, store);
  const { situation } = surveyed;
  const versioned = withVersionedSelectors(placed.desired, situation.live);
  const { desired, problems } = withModes(markConfig(versioned.desired, situation), situation.live);
  warnOf(session, versioned.warnings);

  const strangers = await unrecordedVersions(session, desired, situation);
  for (const { removal, successor } of rules.adopt ? [] : strangers) {
    const message = `${nameOf(removal.id)} is another version of it, which tiderun did not deploy, and so leaves running`;
    warnOf(session, [
      {
        code: "unrecorded-addon",
        ...locationOf(successor),
        message,
        hint: "To take it over and replace it, add --adopt.",
      },
    ]);
  }
  const adopted = (rules.adopt ? strangers : []).map(({ removal }) => ({
    ...removal,
    keep: reasonToKeep(removal.live, rules, new Set()),
  }));
  const digest = digestOfAll(desired);
  const checked = await draftPlan(session, {
    desired,
    situation,
    rules,
    // `after` tasks run once for each state of the folder.
    revision: Number.parseInt(digest.slice(0, 8), 16),
    problems: [...placed.problems, ...problems],
    permissions: willRun ? recordPermissions(session.release) : undefined,
    reviseRemovals: (removals) => [...removals, ...adopted],
    mayOverlap: areVersions,
  });
  const changes = await orderVersions(session, checked.changes, checked.removals);
  const forgotten = [...checked.forgotten, ...desired.filter(({ dormant }) => dormant).map(({ key }) => key)];
  const addons = splitByAddon(changes, checked.removals, situation.inventory);
  if (willRun && !rules.yes) refuseWrongFolder(addons, situation);
  return { ...surveyed, draft: { ...checked, changes, forgotten }, addons, digest };
}
