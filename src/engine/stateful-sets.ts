// Looks after a StatefulSet's claims and pods when the set is scaled down or replaced.

import { isDeepStrictEqual } from "node:util";
import { ApiError, hasCode, isRejected } from "../kube/api-error.ts";
import { addressOf, beforeWrite, type Runtime } from "../kube/runtime.ts";
import type { WriteOptions } from "../kube/types.ts";
import { MANAGER } from "../model/marks.ts";
import { idOf, type KubeObject, nameOf } from "../model/object.ts";
import { locationOf, Refusal } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { selectorOf } from "../model/selector.ts";
import { isDeniedByRole } from "../plan/parse-api-error.ts";
import {
  CLAIM_SIZE,
  claimsLostBy,
  enlargedTemplatesOf,
  type Growth,
  growthsOf,
  isKeptFrom,
  labelsToMatch,
} from "../plan/stateful-sets.ts";
import type { ApplyPolicy, Change } from "../plan/types.ts";
import { withValue } from "../util/data.ts";
import { listIn } from "./read.ts";
import { asReplacement } from "./write.ts";

function withReason(change: Change, reason: string): Change {
  return { ...change, reason: [change.reason, reason].filter(Boolean).join("; ") };
}

/** Refuses a change after which the controller would delete claims, unless `pruneData` allows it. */
export async function checkScaleDown(
  runtime: Runtime,
  change: Change,
  next: KubeObject,
  policy: ApplyPolicy,
): Promise<Change> {
  const candidates = change.live ? claimsLostBy(change.live, next) : [];
  if (candidates.length === 0) return change;
  const claims = await listIn(runtime, [TYPES.PersistentVolumeClaim], [next.metadata.namespace], true);
  const lost = candidates.filter((name) => claims?.some(({ metadata }) => metadata.name === name) ?? true);
  if (lost.length === 0) return change;
  const names = `the ${lost.length > 1 ? "claims" : "claim"} ${lost.join(", ")}`;
  if (policy.pruneData) return withReason(change, `scaling down deletes ${names}`);
  throw new Refusal({
    code: "deletes-claims",
    ...locationOf(change),
    message: `scaling down would delete ${names}, because whenScaled is Delete`,
    hint: "Keep its replicas and ordinals, or set whenScaled to Retain. If the data may go, add --prune-data.",
  });
}

function patch(
  { cluster }: Runtime,
  type: ResourceType,
  object: KubeObject,
  body: object,
  options: WriteOptions,
): Promise<KubeObject> {
  const guarded = withValue(body, ["metadata", "uid"], object.metadata.uid);
  return cluster.patch(
    addressOf(type, idOf(object)),
    { type: "merge", body: guarded },
    { ...options, manager: MANAGER },
  );
}

/** Asks for the size of an enlarged template on each claim that was made from it. The server knows which classes can. */
async function growClaims(
  runtime: Runtime,
  change: Change,
  live: KubeObject,
  options: WriteOptions,
): Promise<Growth[]> {
  if (enlargedTemplatesOf(live, change.toApply).length === 0) return [];
  const type = TYPES.PersistentVolumeClaim;
  const claims = await runtime.cluster.list({ type, namespace: live.metadata.namespace }, runtime);
  const growths = growthsOf(live, change.toApply, claims);
  for (const { claim, size } of growths) {
    await patch(runtime, type, claim, withValue({}, CLAIM_SIZE, size), options).catch((error: unknown) => {
      if (!isRejected(error) || isDeniedByRole(error)) throw error;
      throw new Refusal({
        code: "claim-cannot-grow",
        ...locationOf(change),
        message: `${nameOf(claim)} cannot grow to ${size}: ${error.message.split("\n")[0]}`,
        hint: "A claim grows only when it is bound, and its StorageClass has allowVolumeExpansion. Otherwise keep the old size.",
      });
    });
  }
  return growths;
}

/** Gives the set's pods and revisions the labels that a new selector needs, or the new set would not adopt them. */
async function relabel(runtime: Runtime, next: KubeObject, live: KubeObject, options: WriteOptions): Promise<void> {
  if (isDeepStrictEqual(selectorOf(live), selectorOf(next))) return;
  for (const type of [TYPES.ControllerRevision, TYPES.Pod]) {
    try {
      const all = await runtime.cluster.list({ type, namespace: live.metadata.namespace, metadataOnly: true }, runtime);
      for (const object of all.filter((one) => isKeptFrom(one, live))) {
        const labels = labelsToMatch(next, object.metadata.labels);
        if (Object.keys(labels).length === 0) continue;
        await patch(runtime, type, object, { metadata: { labels } }, options).catch((error: unknown) => {
          if (!hasCode(error, 404, 409)) throw error;
        });
      }
    } catch (error) {
      // The new set works without the old revisions, and most roles may not write them.
      if (type === TYPES.Pod || !(error instanceof ApiError)) throw error;
    }
  }
}

/** Dry-runs what `prepareReplacement` would write, and says in the change what that is. */
export async function checkSetReplacement(
  runtime: Runtime,
  change: Change,
  live: KubeObject,
  policy: ApplyPolicy,
): Promise<Change> {
  const options = { dryRun: true, signal: runtime.signal };
  const checked = await checkScaleDown(runtime, change, asReplacement(change).toApply, policy);
  const growths = await growClaims(runtime, change, live, options);
  await relabel(runtime, change.toApply, live, options);
  const grown = growths.map(({ claim, size }) => `${claim.metadata.name} grows to ${size}`);
  return withReason(checked, ["the new StatefulSet adopts its pods and claims", ...grown].join("; "));
}

/** Readies a set's claims and pods for its replacement. It comes before the deletion, so that a crash skips none of it. */
export async function prepareReplacement(runtime: Runtime, change: Change, live: KubeObject): Promise<void> {
  const options = { beforeSend: beforeWrite(runtime) };
  for (const { claim, size } of await growClaims(runtime, change, live, options))
    runtime.emit({ type: "note", message: `asked for ${size} on ${nameOf(claim)}` });
  await relabel(runtime, change.toApply, live, options);
}
