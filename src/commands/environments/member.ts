// What an operation is given when it runs in one of several environments. It is no part of the library's options.
import type { Batch, StoredRevision } from "../../model/record.ts";
import type { Redactor } from "../../model/redact.ts";
import type { BatchRollbackTarget } from "../../release/batches.ts";
import type { Snapshot } from "../../sources/options.ts";

/** What an environment's first check found. */
export type Checked = {
  /** `NAMESPACE/RELEASE`. */
  release: string;
  /** What tells its cluster from others, by where each was read from. The surest come first. */
  marks: ReadonlyMap<string, string>;
  revisions: readonly StoredRevision[];
  /** Whether the command would make a revision here, or go on with one. */
  isDue: boolean;
};

export type Member = {
  /** Learns every environment's Secrets. */
  redactor: Redactor;
  snapshot: Snapshot;
  /** Resolves when the environment may write, and rejects if it never may. */
  awaitTurn?: (checked: Checked) => Promise<Batch | undefined>;
  /** Chooses where a rollback goes, by the history as it is under the lock. */
  rollbackTarget?: (revisions: readonly StoredRevision[]) => BatchRollbackTarget;
  /** Nobody chose this rollback. So it stops no one's deploy, and leaves what an automatic rollback would. */
  isAutomatic?: boolean;
};

export const MEMBER = Symbol("member");

export function memberOf(options: object): Member | undefined {
  return (options as { [MEMBER]?: Member })[MEMBER];
}
