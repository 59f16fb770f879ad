import type { KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { StoredRevision } from "../model/record.ts";
import type { Result, Revision } from "../model/result.ts";
import { inRelease } from "../release/access.ts";
import { contentsIfWhole } from "../release/pending-undo.ts";
import { imagesOf, publicRevision } from "../release/revisions.ts";
import type { Store } from "../release/store.ts";
import type { ReleaseOptions } from "./options.ts";
import { presentRecord } from "./release/recorded.ts";
import { withoutSecrets } from "./release/without-secrets.ts";
import { operate } from "./session.ts";

export type HistoryOptions = ReleaseOptions & { revision?: number };

/** With `revision`, `manifests` are that revision's, and `omitted` names the Secrets that are left out of them. */
export type HistoryResult = Result & { revisions: Revision[]; manifests?: KubeObject[]; omitted?: string[] };

export function findRevision(revisions: readonly StoredRevision[], number: number): StoredRevision {
  const found = revisions.find(({ revision }) => revision === number);
  if (found) return found;
  const hint =
    revisions.length > 0
      ? `These are kept: ${revisions.map(({ revision }) => revision).join(", ")}.`
      : "The release has none.";
  throw new Refusal({ code: "revision-not-found", message: `there is no revision ${number}`, hint });
}

/** Version 0.1.0 did not list a revision's images, so they are read from its manifests. */
async function withImages(store: Store, revision: StoredRevision): Promise<StoredRevision> {
  const contents = revision.images ? undefined : await contentsIfWhole(store, revision);
  return contents ? { ...revision, images: imagesOf(contents.manifests.map(({ object }) => object)) } : revision;
}

/** A release's revisions, oldest first. */
export function history(options: HistoryOptions): Promise<HistoryResult> {
  return operate<Omit<HistoryResult, keyof Result>>(options, { revisions: [] }, async (plain) => {
    const session = inRelease(plain, options.release);
    const { store, head } = await presentRecord(session);
    const revisions = (await Promise.all(head.revisions.map((one) => withImages(store, one)))).map(publicRevision);
    if (options.revision === undefined) return { outcome: "succeeded", revisions };
    const { manifests } = await store.contentsOf(findRevision(head.revisions, options.revision));
    return {
      outcome: "succeeded",
      revision: options.revision,
      revisions,
      ...withoutSecrets(
        manifests.map(({ object }) => object),
        head.generated,
        session.redactor,
      ),
    };
  });
}
