// A deploy's plan, and which revision it will be.
import { definitionsOf } from "../../engine/read.ts";
import { isComplete } from "../../health/assess.ts";
import { settingsOf } from "../../model/annotations.ts";
import { isKind, isTask, isWorkload } from "../../model/kinds.ts";
import { groupKindOf, keyOf } from "../../model/object.ts";
import { type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import type { StoredRevision } from "../../model/record.ts";
import { planTaskRun, runsEveryRevision } from "../../plan/changes.ts";
import { markConfig } from "../../plan/config-mark.ts";
import { isHook, isInstall, placeHooks } from "../../plan/helm-hooks.ts";
import { manifestOf } from "../../plan/live-to-manifest.ts";
import { wrongInputProblems } from "../../plan/renames.ts";
import { asRecorded, toDesired, typesDefinedBy } from "../../plan/resolve.ts";
import { stageOf } from "../../plan/stages.ts";
import type { ApplyPolicy, Change, Desired, LiveState } from "../../plan/types.ts";
import { recordPermissions, type ReleaseSession, storeOf } from "../../release/access.ts";
import type { Author } from "../../release/author.ts";
import { currentOf, digestOfAll, isUnfinished, nextNumber, summarise } from "../../release/revisions.ts";
import type { NewRevision, Store } from "../../release/store.ts";
import { versionDeployments, wantsVersioning } from "../../strategies/blue-green/transform.ts";
import { type Draft, draftPlan } from "./draft.ts";
import { type Input, place } from "./input.ts";
import { type Surveyed, surveyRelease } from "./situation.ts";

export type DeployRequest = {
  input: Input;
  rules: ApplyPolicy;
  /** The release's namespace is still to be created, or was created a moment ago. */
  namespaceIs?: "coming" | "new";
  /** False when the plan is only to be shown. */
  willRun: boolean;
  /** The input is this revision's recorded manifests, and the deploy goes on with it. */
  resumes?: StoredRevision;
};

export type DeployDraft = Surveyed & {
  draft: Draft;
  revision: number;
  /** Empty when the deploy goes on with, or only confirms, the current revision. */
  added: (author: Author) => NewRevision[];
};

/** The objects that the release is taking over, as they are. */
function foundBy(changes: readonly Change[], { situation }: Surveyed): Change[] {
  return changes.filter(({ adopted, key, object }) => adopted && !situation.inventory.has(key) && !isTask(object));
}

function baselineOf(found: readonly Change[], time: string): NewRevision {
  const manifests = found.flatMap(({ live, type }) => (live ? [toDesired({ object: manifestOf(live) }, type)] : []));
  const good = found.every(({ live }) => !live || !isWorkload(live) || isComplete(live));
  const message = "what was in the cluster before the first deploy";
  return {
    revision: {
      revision: 1,
      time,
      outcome: "found",
      good,
      user: "",
      message,
      changes: [],
      digest: digestOfAll(manifests),
    },
    contents: { manifests: manifests.map(asRecorded) },
  };
}

/** Versions and hooks depend on the record, so only a release that has any waits for it here. */
async function transformed(
  desired: Desired[],
  opening: Promise<Store>,
): Promise<{ desired: Desired[]; problems: Problem[] }> {
  if (!desired.some((one) => wantsVersioning(one) || isHook(one))) return { desired, problems: [] };
  const { salt, revisions } = (await opening).head;
  return versionDeployments(placeHooks(desired, isInstall(revisions)), salt);
}

/** A CRD may ask, with krane's annotation, for its instances to be ready before any pod starts. */
async function withPredeployed(
  session: ReleaseSession,
  desired: Desired[],
  { inventory }: LiveState,
): Promise<Desired[]> {
  const definitions = await definitionsOf(
    session,
    desired.filter(({ key, digest }) => inventory.get(key)?.good !== digest),
  );
  const own = new Map(
    desired.flatMap(({ object }) => typesDefinedBy(object).map((type) => [groupKindOf(type), object] as const)),
  );
  return desired.map((one) => {
    const crd = own.get(groupKindOf(one.type)) ?? definitions.get(one.key);
    return crd && settingsOf(crd).predeployed && stageOf(one) === "main" ? { ...one, stage: "config", weight: 1 } : one;
  });
}

/** A deploy that was killed may have listed its revision without storing the manifests. It had applied nothing yet. */
async function isRecorded(store: Store, revision: StoredRevision): Promise<boolean> {
  try {
    if (revision.outcome === "deploying") await store.contentsOf(revision);
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

export async function draftDeploy(
  session: ReleaseSession,
  { input, rules, namespaceIs, willRun, resumes }: DeployRequest,
): Promise<DeployDraft> {
  const opening = storeOf(session, "release");
  // The survey awaits it, and meets its error.
  opening.catch(() => undefined);
  const placed = await place(session, input.manifests);
  const shaped = resumes ? { ...placed, problems: [] } : await transformed(placed.desired, opening);
  const surveyed = await surveyRelease(session, shaped.desired, opening);
  const home = keyOf({ group: "", kind: "Namespace", name: session.namespace });
  const live =
    namespaceIs === "new"
      ? new Map([...surveyed.situation.live].filter(([key]) => key !== home))
      : surveyed.situation.live;
  const situation = { ...surveyed.situation, live };
  const { revisions } = surveyed.head;
  const desired = resumes
    ? shaped.desired
    : await withPredeployed(session, markConfig(shaped.desired, situation), situation);
  const digest = digestOfAll(desired);
  const current = currentOf(revisions);
  const isSame = current?.digest === digest && current.outcome !== "found";
  const repeated = resumes ?? (isSame && (await isRecorded(surveyed.store, current)) ? current : undefined);

  const draft = await draftPlan(session, {
    desired,
    situation,
    rules,
    revision: repeated?.revision ?? nextNumber(revisions),
    problems: [...input.problems, ...placed.problems, ...shaped.problems],
    newNamespace: namespaceIs === "coming" ? session.namespace : undefined,
    permissions: willRun ? recordPermissions(session.release) : undefined,
  });
  const doubts = rules.yes ? [] : wrongInputProblems(draft.changes, draft.removals);
  if (willRun) refuseIfAny(doubts);
  else for (const warning of doubts) session.emit({ type: "warning", warning });

  if (
    repeated &&
    (isUnfinished(repeated) || draft.changes.every(({ action }) => action === "unchanged" || action === "kept"))
  ) {
    return { ...surveyed, draft, revision: repeated.revision, added: () => [] };
  }
  const found = foundBy(draft.changes, surveyed);
  const hasBaseline = revisions.length === 0 && found.some(({ object }) => !isKind(object, "Namespace"));
  const revision = hasBaseline ? 2 : nextNumber(revisions);
  // Only now is the revision's number certain, and with it whether the `after` tasks run.
  const changes = draft.changes.map((change) =>
    change.taskRunId && runsEveryRevision(change) ? planTaskRun(change, situation, revision) : change,
  );
  const added = (author: Author): NewRevision[] => {
    const time = new Date().toISOString();
    const entry = {
      revision,
      time,
      outcome: "deploying" as const,
      good: false,
      ...author,
      changes: summarise(changes, draft.removals),
      digest,
    };
    const contents = {
      manifests: desired.map(asRecorded),
      found: hasBaseline ? [] : found.flatMap((change) => (change.live ? [manifestOf(change.live)] : [])),
    };
    return [...(hasBaseline ? [baselineOf(found, time)] : []), { revision: entry, contents }];
  };
  return { ...surveyed, draft: { ...draft, changes }, revision, added };
}
