// The findings that come from a release's record, and those that its record excuses.
import type { SnapshotIndex } from "../../health/findings/snapshot-index.ts";
import { settingsOf } from "../../model/annotations.ts";
import { isTask } from "../../model/kinds.ts";
import type { ReleaseId } from "../../model/marks.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import type { Finding } from "../../model/status-report.ts";
import type { Drift } from "../../plan/drift/release.ts";
import { hasPassed } from "../../release/revisions.ts";
import { type FoundRelease, lockOf } from "./releases.ts";

const NAMED_FIELDS = 3;

function driftFinding({ name, namespace }: ReleaseId, { id, fields, drifted }: Drift): Finding {
  const subject = { severity: "warning" as const, object: nameOf(id), namespace: id.namespace };
  if (!drifted) {
    const hint = "Deploy again to bring it back, or take it out of the manifests.";
    return { ...subject, code: "object-missing", message: `the release ${name} deployed it, and it is gone`, hint };
  }
  const shown = fields
    .slice(0, NAMED_FIELDS)
    .map(({ path, change, manager }) => `${path} was ${change}${manager ? ` by ${manager}` : ""}`);
  const rest = fields.length > NAMED_FIELDS ? `, and ${fields.length - NAMED_FIELDS} more` : "";
  return {
    ...subject,
    code: "drifted",
    message: `it differs from what the release ${name} deployed: ${shown.join(", ")}${rest}`,
    hint: `Put the change in the manifests, or undo it. To see it: tiderun drift ${name} -n ${namespace}`,
  };
}

export function recordFindings({ id, damage, drift = [] }: FoundRelease, snapshot: SnapshotIndex): Finding[] {
  // Missing objects are not reported while a command holds the lock, since it deletes before it records.
  const isLocked = lockOf(id, snapshot)?.stale === false;
  if (!damage) return drift.filter(({ drifted }) => drifted ?? !isLocked).map((one) => driftFinding(id, one));
  const { code, object = "", message, hint = "" } = damage;
  return [{ severity: "error", code, object, namespace: id.namespace, message, hint }];
}

/** A task whose deploy was undone or superseded is kept for its log. Its failure is no error of the version that runs. */
export function excusedByRollback(
  findings: Finding[],
  object: KubeObject,
  release: FoundRelease | undefined,
): Finding[] {
  const latest = release?.head?.revisions.at(-1);
  if (!latest || !isTask(object) || settingsOf(object).wait === false) return findings;
  // A revision that has passed, or is held, has seen its own tasks pass.
  const isOver =
    latest.rollback?.outcome === "succeeded" || latest.outcome === "held" || (hasPassed(latest) && !latest.unjudged);
  if (!isOver) return findings;
  const entry = release?.head?.inventory.find(({ uid }) => uid === object.metadata.uid);
  if (entry?.good !== undefined && entry.good === entry.digest) return findings;
  return findings.map((finding) => ({
    ...finding,
    severity: "warning",
    message: `it is left from a deploy that did not pass: ${finding.message}`,
  }));
}
