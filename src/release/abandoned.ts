// Recognises a deploy of a version that a rollback has moved away from.
import { whoText } from "../model/author.ts";
import type { Problem } from "../model/problem.ts";
import type { StoredRevision } from "../model/record.ts";
import { hasPassed, lastPassed } from "./revisions.ts";

/** `target` is what was running afterwards, and `how` names the rollback. A person asked for one that `wasAsked`. */
type Abandonment = { revision: StoredRevision; target?: StoredRevision; how: string; wasAsked: boolean };

function abandonmentsIn(revisions: readonly StoredRevision[]): Abandonment[] {
  const byNumber = (number: number): StoredRevision | undefined => revisions.find((one) => one.revision === number);
  return revisions.flatMap((revision): Abandonment[] => {
    if (revision.rollback) {
      const wasAsked = revision.outcome === "aborted";
      const how = wasAsked ? "was aborted" : "failed, and was rolled back";
      return [{ revision, target: byNumber(revision.rollback.toRevision), how, wasAsked }];
    }
    const rollback = revisions.find(
      ({ restores = Infinity, revision: number }) => number > revision.revision && restores < revision.revision,
    );
    if (!rollback || rollback.digest === revision.digest) return [];
    const how = `${whoText(rollback)} rolled back at ${rollback.time.replace(/\.\d+Z$/, "Z")}`;
    return [
      { revision, target: rollback, how: rollback.message ? `${how}: ${rollback.message}` : how, wasAsked: true },
    ];
  });
}

/**
 * The warning for a deploy of these manifests, or of an image that came with a revision which a person rolled back.
 * What has passed since, and has stayed, is in good standing again.
 */
export function abandonedWarning(
  revisions: readonly StoredRevision[],
  { digest, images = [] }: Pick<StoredRevision, "digest" | "images">,
): Problem | undefined {
  const abandonments = abandonmentsIn(revisions);
  const standing = revisions.filter((one) => hasPassed(one) && !abandonments.some(({ revision }) => revision === one));
  const hint = "Make sure that it is meant to ship again.";
  for (const { revision, target, how, wasAsked } of abandonments.toReversed()) {
    const trusted = [
      ...standing.filter((one) => one.revision > revision.revision),
      ...[target, lastPassed(standing, revision.revision)].filter((one) => one !== undefined),
    ];
    const which = `revision ${revision.revision}, which ${how}`;
    if (revision.digest === digest && !trusted.some((one) => one.digest === digest))
      return { code: "abandoned-version", message: `these are the manifests of ${which}`, hint };
    const isSuspect = (image: string): boolean =>
      revision.images?.includes(image) === true && trusted.every((one) => !one.images?.includes(image));
    // Without the target's images, those that came with the revision cannot be told from those that were there.
    const image = wasAsked && target?.images ? images.find(isSuspect) : undefined;
    if (image) return { code: "abandoned-version", message: `the image ${image} came with ${which}`, hint };
  }
  return undefined;
}
