// Going back to an earlier revision, worked out here and not by the server.
import { isReady } from "../health/pod.ts";
import type { KubeObject } from "../model/object.ts";
import { sameTemplate, templateOf } from "../model/pod-template.ts";
import { about, Refusal } from "../model/problem.ts";
import { numberAt } from "../util/data.ts";
import { revisionNumbered, type WorkloadRevision } from "./revisions.ts";

/** `skipped` are the later revisions that were passed over for having failed, newest first. */
export type UndoChoice = { target: WorkloadRevision; skipped: WorkloadRevision[] };

function whyNoHistory(workload: KubeObject, revisions: readonly WorkloadRevision[]): string {
  const limit = numberAt(workload, "spec", "revisionHistoryLimit");
  if (limit === 0) return "its revisionHistoryLimit is 0, so no earlier revision is kept";
  const isFirst = revisions.every(({ number }) => number <= 1);
  return isFirst ? "its template has not changed since it was created" : "its earlier revisions have been deleted";
}

/** Newest first. */
function earlierRevisions(workload: KubeObject, revisions: readonly WorkloadRevision[]): WorkloadRevision[] {
  return revisions.filter(({ template }) => !sameTemplate(template, templateOf(workload))).toReversed();
}

/** Without a number, or with 0, it is the latest earlier revision that is not known to have failed. */
export function chooseRevision(workload: KubeObject, revisions: readonly WorkloadRevision[], number = 0): UndoChoice {
  if (number !== 0) return { target: revisionNumbered(workload, revisions, number), skipped: [] };
  const earlier = earlierRevisions(workload, revisions);
  const target = earlier.find(({ failure }) => failure === undefined);
  if (target) return { target, skipped: earlier.slice(0, earlier.indexOf(target)) };

  const failures = earlier.map((revision) => `${revision.number} (${revision.failure})`).join(", ");
  const why = failures ? `every earlier one failed: ${failures}` : whyNoHistory(workload, revisions);
  throw new Refusal({
    code: "revision-not-found",
    ...about(workload),
    message: `there is no revision to go back to, because ${why}`,
    hint: failures
      ? "Name one with --to-revision to use it anyway."
      : "Deploy the version that you want, or set its image.",
  });
}

/**
 * Where to return if a change that is about to be made fails. A current revision that is failing with no failed
 * rollout on record may be the victim of an outage, which is no reason to bring back a version that was long gone.
 */
export function lastGoodRevision(
  workload: KubeObject,
  revisions: readonly WorkloadRevision[],
  isFailing: boolean,
): WorkloadRevision | undefined {
  const current = revisions.find((revision) => revision.current);
  const earlier = earlierRevisions(workload, revisions).filter(({ failure }) => failure === undefined);
  const usable = isFailing || current?.failure ? undefined : current;
  const serving = [usable, ...earlier].find((revision) => revision?.pods.some(isReady));
  return serving ?? (!current || current.failure ? earlier[0] : usable);
}
