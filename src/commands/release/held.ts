// Finds the revision that `promote` acts on.

import { Refusal } from "../../model/problem.ts";
import type { StoredRevision } from "../../model/record.ts";
import type { ReleaseRecord } from "../../release/record.ts";
import { isUnfinished } from "../../release/revisions.ts";
import { isVersioned } from "../../strategies/versions/switches.ts";

/** A promotion that failed or was cut short leaves its revision unfinished, and can be run again. */
export async function heldIn({ store, head }: ReleaseRecord): Promise<StoredRevision> {
  const latest = head.revisions.at(-1);
  if (latest?.outcome === "held") return latest;
  if (
    latest &&
    isUnfinished(latest) &&
    latest.restores === undefined &&
    (await store.contentsOf(latest)).manifests.some(({ object }) => isVersioned(object))
  )
    return latest;
  const message = `there is no held deploy to promote${latest ? `: revision ${latest.revision} ended as ${latest.outcome}` : ""}`;
  throw new Refusal({
    code: "not-held",
    message,
    hint: "A deploy is held by --no-promote, or by a canary's hold step.",
  });
}
