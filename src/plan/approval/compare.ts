// Says how what a deploy would do differs from the plan that was approved.
import type { Key, KubeObject } from "../../model/object.ts";
import { about, type Problem } from "../../model/problem.ts";
import type { Action } from "../../model/result.ts";
import type { SavedObject, SavedPlan } from "../../model/saved-plan.ts";
import { contentOf } from "../live-to-manifest.ts";
import type { Bound, BoundObject } from "./bind.ts";
import { differingFields, fieldsChangedSince, wholeDigestIn } from "./field-digests.ts";

const PLAN_AGAIN = "Make a new plan, and have it approved.";
const NAMED_FIELDS = 5;

const VERBS: Record<Action, string> = {
  created: "create it",
  updated: "update it",
  replaced: "replace it",
  pruned: "remove it",
  unchanged: "leave it alone",
  kept: "keep it",
};

const stale = (message: string, hint = PLAN_AGAIN): Problem => ({ code: "plan-stale", message, hint });

function inFields(fields: readonly string[]): string {
  const rest = fields.length > NAMED_FIELDS ? `, and ${fields.length - NAMED_FIELDS} more` : "";
  return fields.length > 0 ? `: ${fields.slice(0, NAMED_FIELDS).join(", ")}${rest}` : "";
}

/** The fields that the deploy would change in a live object. */
function fieldsWritten({ change }: BoundObject): string[] {
  const { live, dryRunResult } = change ?? {};
  return live && dryRunResult ? differingFields(contentOf(live), contentOf(dryRunResult)) : [];
}

function liveDifference(approved: SavedObject, now: BoundObject, isAutoscaled: boolean): string | undefined {
  if (!approved.live || !now.saved.live) return undefined;
  const isSame = wholeDigestIn(approved.live) === wholeDigestIn(now.saved.live);
  const isScaled = approved.count !== now.saved.count && !isAutoscaled;
  if (isSame && !isScaled) return undefined;
  const fields = isSame ? [] : fieldsChangedSince(approved.live, now.digest, now.views.live, [now.views.manifest]);
  if (fields.includes("metadata.uid")) return "it has been deleted and created again since the plan";
  return `it has changed in the cluster since the plan${inFields([...fields, ...(isScaled ? ["spec.replicas"] : [])])}`;
}

function manifestDifference({ manifest }: SavedObject, now: BoundObject): string | undefined {
  if (!manifest || !now.saved.manifest || wholeDigestIn(manifest) === wholeDigestIn(now.saved.manifest))
    return undefined;
  const fields = fieldsChangedSince(manifest, now.digest, now.views.manifest, [now.views.live]);
  return `its manifest is not the one that was approved${inFields(fields.length > 0 ? fields : fieldsWritten(now))}`;
}

function differencesOf(approved: SavedObject | undefined, now: BoundObject, isAutoscaled: boolean): string[] {
  const { action, rolls } = now.saved;
  if (!approved)
    return [
      now.change
        ? "it is among the manifests, and not in the plan"
        : "the deploy would remove it, and the plan does not",
    ];
  const found = [manifestDifference(approved, now), liveDifference(approved, now, isAutoscaled)].flatMap(
    (one) => one ?? [],
  );
  if (found.length > 0) return found;
  if (approved.action !== action)
    return [
      `the plan was to ${VERBS[approved.action]}, and the deploy would ${VERBS[action]}${inFields(fieldsWritten(now))}`,
    ];
  return approved.rolls === rolls ? [] : [`the deploy would ${rolls ? "" : "not "}roll its pods, unlike the plan`];
}

/** The removals that the approved plan keeps, because something used them then. They stay even if nothing does now. */
export function keptByPlan(approved: SavedPlan, now: Bound): Set<Key> {
  const ids = new Set(approved.objects.filter(({ action }) => action === "kept").map(({ id }) => id));
  return new Set(now.objects.filter(({ saved, change }) => !change && ids.has(saved.id)).map(({ key }) => key));
}

function objectProblems(approved: SavedPlan, now: Bound, isAutoscaled: (live: KubeObject) => boolean): Problem[] {
  const byId = new Map(approved.objects.map((one) => [one.id, one]));
  const present = new Set(now.objects.map(({ saved }) => saved.id));
  const kept = keptByPlan(approved, now);
  const changed = now.objects
    .filter(({ key }) => !kept.has(key))
    .flatMap((one) =>
      differencesOf(byId.get(one.saved.id), one, one.live !== undefined && isAutoscaled(one.live)).map((message) => ({
        ...stale(message),
        ...about(one.id),
        source: one.change?.source,
      })),
    );
  const absent = approved.objects
    .filter(({ id, action }) => !present.has(id) && action !== "kept")
    .map(({ object, namespace, action }) => ({
      ...stale(
        action === "pruned"
          ? "the plan removes it, and the deploy would not"
          : "it is in the plan, and not among the manifests",
      ),
      object,
      namespace,
    }));
  return [...changed, ...absent];
}

function flagProblems(approved: readonly string[], now: readonly string[]): Problem[] {
  const hint = "Give plan and deploy the same flags.";
  return [
    ...now.filter((flag) => !approved.includes(flag)).map((flag) => stale(`the plan was made without ${flag}`, hint)),
    ...approved.filter((flag) => !now.includes(flag)).map((flag) => stale(`the plan was made with ${flag}`, hint)),
  ];
}

/** Why a plan is not for this release in this cluster. No digest of such a plan can be compared. */
function placeProblem(approved: SavedPlan, now: SavedPlan): Problem | undefined {
  if (approved.keyedBy === now.keyedBy && approved.digests.cluster === now.digests.cluster) return undefined;
  const hint = `Check --context. If it is right: ${PLAN_AGAIN.toLowerCase()}`;
  if (approved.keyedBy !== "record" && now.keyedBy === "record")
    return stale(`the plan is for a first deploy, and the release is at revision ${now.after}`, hint);
  const what = approved.keyedBy === "record" ? "release" : "namespace";
  return stale(`the plan was made for another cluster, or the ${what} has been deleted since`, hint);
}

/** Every reason why the deploy is not the one that was approved. */
export function staleProblems(approved: SavedPlan, now: Bound, isAutoscaled: (live: KubeObject) => boolean): Problem[] {
  const { after, flags, digests, steps } = now.plan;
  const misplaced = placeProblem(approved, now.plan);
  if (misplaced) return [misplaced];
  const problems = [
    ...(approved.after === after
      ? []
      : [stale(`the plan follows revision ${approved.after}, and the release is at ${after}`)]),
    ...flagProblems(approved.flags, flags),
    ...(approved.digests.recorded === digests.recorded
      ? []
      : [
          stale(
            "the health rules, the checks, the Prometheus address or the delete and rollback hooks are not those that were approved",
          ),
        ]),
    ...objectProblems(approved, now, isAutoscaled),
  ];
  // Any of those changes the steps too, which would be no news.
  if (problems.length > 0 || approved.digests.steps === digests.steps) return problems;
  return [stale(`the steps are not those that were approved. They would be: ${steps.join(", ")}`)];
}
