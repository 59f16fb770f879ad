// Reads and writes a release's records.
import { randomBytes } from "node:crypto";
import { hasCode, isRejected } from "../kube/api-error.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { Address, CallOptions, Cluster } from "../kube/types.ts";
import { type Freeze, freezeOf } from "../model/freeze.ts";
import { FREEZE, headNameOf, MANAGER, RELEASE_LABEL, type ReleaseId } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { Refusal, Unreachable } from "../model/problem.ts";
import type { Contents, Head, StoredRevision } from "../model/record.ts";
import { TYPES } from "../model/resource-type.ts";
import { toJson } from "../util/json.ts";
import {
  bytesOf,
  damaged,
  DAMAGED_CONTENTS_HINT,
  decodeContents,
  decodeHead,
  encodeContents,
  encodeHead,
  PART_BYTES,
  partNameOf,
} from "./format.ts";
import { retained } from "./revisions.ts";

/** A revision to add to the record. One with no `contents` has those of the revision that its `contentsIn` names. */
export type NewRevision = { revision: Omit<StoredRevision, "parts">; contents?: Contents };

export type Store = {
  release: ReleaseId;
  exists: boolean;
  /** Of the head's Secret, when it was opened. */
  uid?: string;
  /** As it was when the store was opened. */
  freeze?: Freeze;
  /** As last read or saved. For a release that does not exist, a new one. */
  head: Head;
  contentsOf: (revision: StoredRevision) => Promise<Contents>;
  /** Writes nothing when nothing differs. Revisions past the retained ones are deleted. A refused addition leaves no trace. */
  save: (head: Head, added?: readonly NewRevision[]) => Promise<void>;
  /** Deletes every record of the release. */
  erase: () => Promise<void>;
};

/** What an entry gains, compressed, once its object is written. */
const ENTRY_GROWTH = 50;
const HEAD_TRIES = 5;

/** The part of a store that only reads. */
export type StoreReader = Pick<Store, "head" | "contentsOf">;

function addressIn({ namespace }: ReleaseId, name: string): Address {
  return { type: TYPES.Secret, namespace, name };
}

function partNamesOf({ name }: ReleaseId, { revision, parts }: StoredRevision): string[] {
  return Array.from({ length: parts }, (_, index) => partNameOf(name, revision, index + 1));
}

async function readContents(
  cluster: Pick<Cluster, "get">,
  { release, head }: Pick<Store, "release" | "head">,
  wanted: StoredRevision,
  { signal }: CallOptions,
): Promise<Contents> {
  const revision = head.revisions.find((one) => one.revision === wanted.contentsIn) ?? wanted;
  const parts = await Promise.all(
    partNamesOf(release, revision).map(async (name) => {
      const part = await cluster.get(addressIn(release, name), { signal });
      if (!part) throw damaged(name, `a part of revision ${revision.revision} is missing`, DAMAGED_CONTENTS_HINT);
      return part;
    }),
  );
  return decodeContents(parts);
}

/** For a caller that may not write. Undefined if the release has no record. */
export async function readStore(
  cluster: Pick<Cluster, "get">,
  release: ReleaseId,
  { signal }: CallOptions,
): Promise<StoreReader | undefined> {
  const stored = await cluster.get(addressIn(release, headNameOf(release.name)), { signal });
  if (!stored) return undefined;
  const head = decodeHead(stored);
  return { head, contentsOf: (revision) => readContents(cluster, { release, head }, revision, { signal }) };
}

export async function openStore({ cluster, signal, assertLockHeld }: Runtime, release: ReleaseId): Promise<Store> {
  const addressOf = (name: string): Address => addressIn(release, name);
  const address = addressOf(headNameOf(release.name));
  const options = { manager: MANAGER, beforeSend: async (): Promise<void> => assertLockHeld?.() };
  let stored = await cluster.get(address, { signal });

  /** The version that we read is a precondition, so a deploy that has lost its lock cannot overwrite its successor's record. */
  async function writeHead(secret: KubeObject, tries = 1): Promise<void> {
    const { resourceVersion, annotations: { [FREEZE]: freeze } = {} } = stored?.metadata ?? {};
    // A freeze is set and ended without the lock, so it is passed on as it is found.
    const annotations = { ...secret.metadata.annotations, ...(freeze !== undefined && { [FREEZE]: freeze }) };
    try {
      stored = await (stored
        ? cluster.update(
            TYPES.Secret,
            { ...secret, metadata: { ...secret.metadata, resourceVersion, annotations } },
            options,
          )
        : cluster.create(TYPES.Secret, secret, options));
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      const current = await cluster.get(address);
      const wasStored = bytesOf(current).equals(bytesOf(secret));
      if (!wasStored && (tries === HEAD_TRIES || !bytesOf(current).equals(bytesOf(stored)))) {
        // The lock knows more than the record does, such as who stopped this command.
        await assertLockHeld?.(0);
        throw new Unreachable({ code: "lock-lost", message: "another command has changed the release's record" });
      }
      stored = current;
      if (!wasStored) await writeHead(secret, tries + 1);
    }
  }

  const removals = new Map<string, Promise<unknown>>();
  function removeOnce(name: string): Promise<unknown> {
    const removal = removals.get(name) ?? cluster.remove(addressOf(name), options);
    removals.set(name, removal);
    removal.catch(() => removals.delete(name));
    return removal;
  }

  /** Writes the head and a new revision's parts. If the server refuses any of them, it takes the others back. */
  async function writeWithParts(head: KubeObject, parts: readonly KubeObject[], partsFirst: boolean): Promise<void> {
    const before = stored;
    const writes = parts.map((part) => cluster.apply(TYPES.Secret, part, { ...options, force: true }));
    const heading = partsFirst ? Promise.all(writes).then(() => writeHead(head)) : writeHead(head);
    const errors = (await Promise.allSettled([heading, ...writes])).flatMap((one) =>
      one.status === "rejected" ? [one.reason as unknown] : [],
    );
    if (errors.length === 0) return;
    const [refusal] = errors;
    if (!isRejected(refusal) || !errors.every(isRejected)) throw errors.find((error) => !isRejected(error));
    if (stored !== before)
      await (before ? writeHead(encodeHead(release, store.head)) : cluster.remove(address, options));
    if (!before) stored = undefined;
    await Promise.all(parts.map(({ metadata }) => cluster.remove(addressOf(metadata.name), options)));
    throw new Refusal({
      code: "not-recorded",
      message: `the release's record could not be written: ${refusal.message}`,
      hint: `A deploy needs room for ${parts.length + (before ? 0 : 1)} more of the namespace's Secrets, and a policy that admits them.`,
    });
  }

  const store: Store = {
    release,
    exists: stored !== undefined,
    uid: stored?.metadata.uid,
    freeze: freezeOf(stored),
    head: stored ? decodeHead(stored) : { salt: randomBytes(16).toString("hex"), revisions: [], inventory: [] },

    contentsOf: (revision) => readContents(cluster, store, revision, { signal }),

    async save(next, added = []) {
      const encoded = added.map(({ revision, contents }) => ({
        revision,
        parts: contents ? encodeContents(release, revision.revision, contents) : [],
      }));
      const partsOf = (number?: number): number =>
        next.revisions.find(({ revision }) => revision === number)?.parts ?? 1;
      const all = [
        ...next.revisions,
        ...encoded.map(({ revision, parts }) => ({ ...revision, parts: parts.length || partsOf(revision.contentsIn) })),
      ];
      const kept = retained({ ...next, revisions: all });
      // A revision stays listed until its parts are gone. They go while the deploy runs, and its next save drops it.
      const head = { ...next, revisions: added.length > 0 ? all : kept };
      if (stored && toJson(head) === toJson(store.head)) return;
      head.uid ??= stored?.metadata.uid;
      const secret = encodeHead(release, head);
      const growth = added.length > 0 ? head.inventory.filter(({ uid }) => !uid).length * ENTRY_GROWTH : 0;
      if (bytesOf(secret).length + growth > PART_BYTES) {
        const message = `the list of the release's ${head.inventory.length} objects does not fit in its record's limit of 1 MB`;
        throw new Refusal({ code: "limit-exceeded", message, hint: "Split it into several releases." });
      }
      const expired = store.head.revisions.filter(({ revision }) => !kept.some((one) => one.revision === revision));
      const expire = (): Promise<unknown> =>
        Promise.all(
          expired
            .filter(({ contentsIn }) => contentsIn === undefined)
            .flatMap((revision) => partNamesOf(release, revision))
            .map(removeOnce),
        );
      if (added.length === 0) await expire().then(() => writeHead(secret));
      else {
        // A crash must leave no good revision without its contents, and no add-on on trial without its undo.
        const isOrdered = head.role !== undefined || added.some(({ revision }) => revision.outcome !== "deploying");
        await writeWithParts(
          secret,
          encoded.flatMap(({ parts }) => parts),
          isOrdered,
        );
        expire().catch(() => undefined);
      }
      Object.assign(store, { head, exists: true });
    },

    async erase() {
      const records = await cluster.list({
        type: TYPES.Secret,
        namespace: release.namespace,
        labelSelector: `${RELEASE_LABEL}=${release.name}`,
        metadataOnly: true,
      });
      const parts = records.map(({ metadata }) => metadata.name).filter((name) => name.startsWith(`${address.name}.v`));
      await Promise.all(parts.map((name) => cluster.remove(addressOf(name), options)));
      await cluster.remove(address, options);
    },
  };
  return store;
}
