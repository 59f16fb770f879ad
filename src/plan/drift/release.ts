// Finds the objects of a release that are no longer as it recorded them.
import type { DriftedField } from "../../model/drift.ts";
import { isTask } from "../../model/kinds.ts";
import { applySetIdOf, isOwnedElsewhere, PART_OF, type ReleaseId } from "../../model/marks.ts";
import { idOf, type Key, keyOf, type KubeObject, type ObjectId, withLabels } from "../../model/object.ts";
import type { Entry, RecordedManifest } from "../../model/record.ts";
import { scaleTargetOf, scalesReplicas } from "../autoscalers.ts";
import { isInSync } from "../fingerprint.ts";
import { contentOf } from "../live-to-manifest.ts";
import { withoutFilledPlaceholders } from "../placeholders.ts";
import { compareFields } from "./fields.ts";
import { isDrift, mayHaveAdditions } from "./rules.ts";

/** An object that has drifted. `drifted` is `recorded` with the live values of those fields, and absent when it is gone. */
export type Drift = { id: ObjectId; fields: DriftedField[]; recorded: KubeObject; drifted?: KubeObject };

/** What a release's record says should be there. */
export type Recorded = {
  /** The manifests of the revision that is running. */
  current: ReadonlyMap<Key, RecordedManifest>;
  /** The manifest that each object was last deployed with. After a deploy that stopped, some are of other revisions. */
  applied: ReadonlyMap<Key, RecordedManifest>;
  /** The latest revision has neither passed nor been undone. */
  isUnderWay: boolean;
};

/** Whether the object has to be compared with its manifest. One with no UID may never have been made, and a Job is a past run. */
export function mayHaveDrifted(release: ReleaseId, entry: Entry, live: KubeObject | undefined): boolean {
  if (entry.uid === undefined || (entry.group === "batch" && entry.kind === "Job")) return false;
  return !live || !isInSync(entry, live, release) || mayHaveAdditions(live);
}

export function driftOf(
  release: ReleaseId,
  entries: readonly Entry[],
  { current, applied, isUnderWay }: Recorded,
  liveOf: (key: Key) => KubeObject | undefined,
): Drift[] {
  const autoscaled = new Set(
    [...current.values()].flatMap(({ object }) => (scalesReplicas(object) ? scaleTargetOf(object) : [])),
  );
  return entries.flatMap((entry): Drift | [] => {
    const key = keyOf(entry);
    const [manifest, live] = [applied.get(key), liveOf(key)];
    if (!manifest || manifest.dormant || manifest.transient || isTask(manifest.object)) return [];
    const id = idOf(manifest.object);
    // What has left the manifests and was kept, such as a claim, is the user's to change or delete.
    if (!current.has(key) && (!isUnderWay || !live)) return [];
    if (!live || live.metadata.deletionTimestamp) return { id, fields: [], recorded: manifest.object };

    const labelled = withLabels(manifest.object, { [PART_OF]: applySetIdOf(release) });
    const recorded = { ...contentOf(withoutFilledPlaceholders(labelled, live)), apiVersion: live.apiVersion };
    const context = {
      manifest: recorded,
      live,
      isUnderWay,
      isInDoubt: entry.digest === undefined,
      isAutoscaled: autoscaled.has(key),
    };
    // A canary is applied at the size of its step.
    const wasApplied = isUnderWay || entry.fingerprint !== undefined || live.apiVersion !== manifest.object.apiVersion;
    const { fields, drifted } = compareFields(recorded, live, contentOf(live), {
      // Another release writes as the same field manager.
      wasApplied: wasApplied && !isOwnedElsewhere(live, release),
      isDrift: (difference) => isDrift(difference, context),
    });
    return fields.length > 0 ? { id, fields, recorded, drifted } : [];
  });
}
