// What releases' records, locks and marks say about them.
import type { SnapshotIndex } from "../../health/findings/snapshot-index.ts";
import { canaryProgressOf } from "../../model/canary.ts";
import { type Freeze, freezeOf } from "../../model/freeze.ts";
import { isKind, isRolling, isWorkload } from "../../model/kinds.ts";
import { headNameOf, RECORD_LABEL, RELEASE_LABEL, type ReleaseId, releaseMarkOf } from "../../model/marks.ts";
import { controllerUidOf, type KubeObject, nameOf } from "../../model/object.ts";
import { type Problem, Refusal } from "../../model/problem.ts";
import type { Head } from "../../model/record.ts";
import type { ReleaseStatus } from "../../model/status-report.ts";
import { pauseInForce } from "../../model/strategy-pause.ts";
import type { Drift } from "../../plan/drift/release.ts";
import { decodeHead } from "../../release/format.ts";
import { holderOf } from "../../release/lease.ts";
import { imagesOf } from "../../release/revisions.ts";
import { at, groupBy, memoised, textAt } from "../../util/data.ts";

export type FoundRelease = {
  id: ReleaseId;
  head?: Head;
  freeze?: Freeze;
  damage?: Problem;
  /** Every kind that it has could be listed. */
  wasRead?: boolean;
  /** Absent when some of its objects or manifests could not be read, and the rest have not drifted. */
  drift?: Drift[];
};

/** The age at which a lock is shown as stale. It is far past the Lease's expiry, to allow for clocks that differ. */
const STALE_AFTER = 60_000;

/** Each head is decoded once, however many reports a watch makes of it. */
const recordIn = memoised((secret: KubeObject): FoundRelease => {
  const id = { name: secret.metadata.labels?.[RELEASE_LABEL] ?? "", namespace: secret.metadata.namespace ?? "" };
  try {
    return { id, head: decodeHead(secret), freeze: freezeOf(secret) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { id, damage: error.problems[0], freeze: freezeOf(secret) };
  }
});

export function recordsIn(objects: readonly KubeObject[]): FoundRelease[] {
  return objects
    .filter((object) => isKind(object, "Secret") && object.metadata.labels?.[RECORD_LABEL] === "head")
    .map(recordIn);
}

export const markFor = ({ namespace, name }: ReleaseId): string => `${namespace}/${name}`;

export function lockOf({ name, namespace }: ReleaseId, snapshot: SnapshotIndex): ReleaseStatus["lock"] {
  const lease = snapshot.find({ group: "coordination.k8s.io", kind: "Lease", namespace, name: headNameOf(name) });
  const holder = holderOf(lease);
  const stale = snapshot.now - Date.parse(textAt(lease, "spec", "renewTime") ?? "") > STALE_AFTER;
  return holder === undefined ? undefined : { holder, stale };
}

/**
 * The status of each release. Releases are also found by their objects' annotations, for an account that may not list
 * Secrets.
 */
export function releasesOf(
  records: readonly FoundRelease[],
  shown: readonly KubeObject[],
  snapshot: SnapshotIndex,
): ReleaseStatus[] {
  const members = groupBy(
    shown.filter((object) => !controllerUidOf(object)),
    releaseMarkOf,
  );
  const heads = new Map(records.map((record) => [markFor(record.id), record]));
  const marks = new Set([...heads.keys(), ...members.keys()].filter((mark) => mark !== undefined));
  return [...marks].toSorted().map((mark) => {
    const [namespace = "", name = ""] = mark.split("/");
    const canaries = (members.get(mark) ?? []).flatMap(canaryProgressOf);
    const last = heads.get(mark)?.head?.revisions.at(-1);
    return {
      name,
      namespace,
      latest: last && { revision: last.revision, outcome: last.outcome, time: last.time, rollback: last.rollback },
      images: imagesOf((members.get(mark) ?? []).filter((one) => isWorkload(one) && at(one, "spec", "replicas") !== 0)),
      held: last?.outcome === "held",
      freeze: heads.get(mark)?.freeze,
      ...(canaries.length > 0 && { canaries }),
      paused: (members.get(mark) ?? [])
        .filter((object) => isRolling(object) && (at(object, "spec", "paused") === true || pauseInForce(object)))
        .map(nameOf),
      lock: lockOf({ name, namespace }, snapshot),
    };
  });
}
