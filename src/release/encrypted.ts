// The values that SOPS had encrypted, as the record has them. A command with no checkout needs them to mask them.
import type { ReleaseId } from "../model/marks.ts";
import { Refusal } from "../model/problem.ts";
import type { Head, StoredRevision } from "../model/record.ts";
import type { Redactor } from "../model/redact.ts";
import { uniqueBy } from "../util/data.ts";
import type { StoreReader } from "./store.ts";

/** One revision for each set of encrypted values that the redactor lacks. A deploy knows its own, and so reads none. */
function revisionsToLearn({ revisions }: Head, redactor: Redactor): StoredRevision[] {
  const isUnknown = (digest?: string): boolean => digest !== undefined && !redactor.encrypted.has(digest);
  const unknown = revisions.filter(({ encrypted, inherited }) => isUnknown(encrypted) || isUnknown(inherited));
  // The contents of a revision that is still `deploying` may not have been stored, so an earlier one is preferred.
  return uniqueBy(unknown, ({ encrypted, inherited }) => `${encrypted} ${inherited}`);
}

/** Teaches the redactor the encrypted values of every kept revision. A damaged one must not stop the command that would replace it. */
export async function learnEncrypted(store: StoreReader, redactor: Redactor): Promise<void> {
  await Promise.all(
    revisionsToLearn(store.head, redactor).map(async (revision) => {
      try {
        const { encrypted = [], inherited = [] } = await store.contentsOf(revision);
        redactor.learnEncrypted(encrypted);
        redactor.learnEncrypted(inherited);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
      }
    }),
  );
}

/** Those of the releases whose heads name encrypted values that the redactor lacks. */
export function releasesToLearn(records: readonly { id: ReleaseId; head?: Head }[], redactor: Redactor): ReleaseId[] {
  return records.filter(({ head }) => head && revisionsToLearn(head, redactor).length > 0).map(({ id }) => id);
}
