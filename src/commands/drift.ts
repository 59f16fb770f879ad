import { emptyReads, lookUp, type TypedId } from "../engine/read.ts";
import type { DriftedObject } from "../model/drift.ts";
import { applySetIdOf } from "../model/marks.ts";
import { keyOf } from "../model/object.ts";
import { about, type Problem, Refusal, refuseIfAny } from "../model/problem.ts";
import type { Entry } from "../model/record.ts";
import { type Discovery, typeOf, versionsOf } from "../model/resource-type.ts";
import type { Result } from "../model/result.ts";
import { secretValuesOf } from "../model/secret-values.ts";
import { objectDiff } from "../plan/diff.ts";
import { driftOf, mayHaveDrifted, type Recorded } from "../plan/drift/release.ts";
import { existingStoreOf, inRelease, type ReleaseSession } from "../release/access.ts";
import { learnEncryptedBehind } from "../release/behind.ts";
import { contentsIfWhole } from "../release/pending-undo.ts";
import { recordedFor, runningRevision } from "../release/running.ts";
import type { ReleaseOptions } from "./options.ts";
import { operate, type PartialResult } from "./session.ts";

/** `outcome` says whether the release could be compared, and `drift` what differs from `revision`. */
export type DriftResult = Result & { drift: DriftedObject[] };

/** Each object is read in its manifest's version. One whose kind is no longer served is gone, and is not looked up. */
function typedIdsOf(entries: readonly Entry[], { applied }: Recorded, discovery: Discovery): TypedId[] {
  const refs = entries.flatMap((id) => {
    const manifest = applied.get(keyOf(id));
    return manifest ? [{ id, type: typeOf(discovery, manifest.object) ?? versionsOf(discovery, id)[0] }] : [];
  });
  refuseIfAny(
    refs
      .filter(({ id, type }) => !type && discovery.brokenGroups.includes(id.group))
      .map(({ id }): Problem => ({
        code: "unknown-kind",
        ...about(id),
        message: "the server of its API group does not answer",
      })),
  );
  return refs.flatMap(({ id, type }) => (type ? [{ id, type }] : []));
}

async function findDrift(session: ReleaseSession): Promise<PartialResult<Pick<DriftResult, "drift">>> {
  const { cluster, redactor, release } = session;
  const [store, discovery] = await Promise.all([existingStoreOf(session), cluster.discover(session)]);
  const { head } = store;
  const running = runningRevision(head);
  const recorded = await recordedFor(head, head.inventory, (revision) =>
    revision === running ? store.contentsOf(revision) : contentsIfWhole(store, revision),
  );
  if (!recorded)
    throw new Refusal({ code: "revision-not-found", message: "the release has no revision to compare with" });

  const reads = emptyReads();
  await lookUp(session, reads, typedIdsOf(head.inventory, recorded, discovery), {
    setId: applySetIdOf(release),
    whole: true,
  });
  // An object that another release has taken over may hold what that release decrypted.
  await learnEncryptedBehind(session, [...reads.live.values()], release);
  const manifests = [...recorded.current.values(), ...recorded.applied.values()].map(({ object }) => object);
  redactor.learn([
    ...[...manifests, ...reads.live.values()].flatMap(secretValuesOf),
    ...Object.values(head.generated ?? {}),
  ]);

  const entries = head.inventory.filter((entry) => mayHaveDrifted(release, entry, reads.live.get(keyOf(entry))));
  const found = driftOf(release, entries, recorded, (key) => reads.live.get(key)).map(
    ({ id, fields, recorded: before, drifted }): DriftedObject =>
      drifted
        ? { ...id, change: "changed", fields, diff: objectDiff(before, drifted, redactor) }
        : { ...id, change: "deleted", fields },
  );
  return { outcome: "succeeded", revision: running?.revision, drift: found };
}

/** What differs from a release's recorded revision, and who changed it. It needs no manifests, and only reads. */
export function drift(options: ReleaseOptions): Promise<DriftResult> {
  return operate<Pick<DriftResult, "drift">>(options, { drift: [] }, (plain) =>
    findDrift(inRelease(plain, options.release)),
  );
}
