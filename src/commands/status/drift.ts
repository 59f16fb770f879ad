// The drift of every release in a snapshot. One request reads the manifests, of only the releases that need them.
import { RECORD_LABEL, RELEASE_LABEL, type ReleaseId } from "../../model/marks.ts";
import { type Key, keyOf, type KubeObject } from "../../model/object.ts";
import { Refusal } from "../../model/problem.ts";
import type { Entry, Head } from "../../model/record.ts";
import { TYPES } from "../../model/resource-type.ts";
import { driftOf, mayHaveDrifted } from "../../plan/drift/release.ts";
import { decodeContents, partNameOf } from "../../release/format.ts";
import { type ContentsReader, recordedFor } from "../../release/running.ts";
import type { Reader } from "./readers.ts";
import type { FoundRelease } from "./releases.ts";

/** With more releases than this, the manifests of all are read, since the selector would be too long. */
const MOST_NAMED = 50;

export type LiveView = { objects: ReadonlyMap<Key, KubeObject>; wasRead: (entry: Entry) => boolean };

function contentsAmong(
  secrets: ReadonlyMap<Key, KubeObject>,
  { name, namespace }: ReleaseId,
  head: Head,
): ContentsReader {
  return async (wanted) => {
    const { revision, parts } = head.revisions.find((one) => one.revision === wanted.contentsIn) ?? wanted;
    const found = Array.from({ length: parts }, (_, index) =>
      secrets.get(keyOf({ group: "", kind: "Secret", namespace, name: partNameOf(name, revision, index + 1) })),
    );
    try {
      return found.every((part) => part !== undefined) ? decodeContents(found) : undefined;
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  };
}

/** The releases with their drift. `namespace` is that of their records. */
export async function withDrift(
  records: readonly FoundRelease[],
  { objects, wasRead }: LiveView,
  read: Reader,
  namespace: string | undefined,
): Promise<FoundRelease[]> {
  const releases = records.map((record) => ({
    record,
    suspects: (record.head?.inventory ?? []).filter(
      (entry) => wasRead(entry) && mayHaveDrifted(record.id, entry, objects.get(keyOf(entry))),
    ),
  }));
  const names = [...new Set(releases.flatMap(({ record, suspects }) => (suspects.length > 0 ? record.id.name : [])))];
  const named = names.length > MOST_NAMED ? "" : `,${RELEASE_LABEL} in (${names.toSorted().join()})`;
  const contents =
    names.length > 0
      ? await read({ type: TYPES.Secret, namespace, labelSelector: `${RECORD_LABEL}=contents${named}` })
      : [];
  const secrets = new Map(contents?.map((secret) => [keyOf(secret), secret]));

  return Promise.all(
    releases.map(async ({ record, suspects }): Promise<FoundRelease> => {
      const { id, head } = record;
      if (!head) return record;
      const recorded =
        suspects.length > 0 ? await recordedFor(head, suspects, contentsAmong(secrets, id, head)) : undefined;
      const drift = recorded ? driftOf(id, suspects, recorded, (key) => objects.get(key)) : [];
      const isSeen = head.inventory.every(wasRead);
      const isCompared = isSeen && (recorded !== undefined || suspects.length === 0);
      return { ...record, wasRead: isSeen, drift: isCompared || drift.length > 0 ? drift : undefined };
    }),
  );
}
