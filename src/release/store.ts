// Reads and writes a release's records.
import { randomBytes } from "node:crypto";
import { hasCode } from "../kube/api-error.ts";
import type { Address, Cluster, WriteOptions } from "../kube/types.ts";
import { headNameOf, MANAGER, type ReleaseId } from "../model/marks.ts";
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
  RELEASE_LABEL,
} from "./format.ts";
import { retained } from "./revisions.ts";

export type NewRevision = { revision: Omit<StoredRevision, "parts">; contents: Contents };

export type Store = {
  release: ReleaseId;
  exists: boolean;
  /** As last read or saved. For a release that does not exist, a new one. */
  head: Head;
  contentsOf: (revision: StoredRevision) => Promise<Contents>;
  /** Writes nothing when nothing differs. Revisions past the retained ones are deleted. */
  save: (head: Head, added?: readonly NewRevision[]) => Promise<void>;
  /** Deletes every record of the release. */
  erase: () => Promise<void>;
};

/** What an entry gains, compressed, once its object is written. */
const ENTRY_GROWTH = 50;

export async function openStore(
  cluster: Cluster,
  release: ReleaseId,
  { signal, beforeSend }: WriteOptions,
): Promise<Store> {
  const addressOf = (name: string): Address => ({ type: TYPES.Secret, namespace: release.namespace, name });
  const address = addressOf(headNameOf(release.name));
  const partNames = ({ revision, parts }: StoredRevision): string[] =>
    Array.from({ length: parts }, (_, index) => partNameOf(release.name, revision, index + 1));
  const options = { manager: MANAGER, beforeSend };
  let stored = await cluster.get(address, { signal });

  /** The version that we read is a precondition, so a deploy that has lost its lock cannot overwrite its successor's record. */
  async function writeHead(secret: KubeObject, isRetry = false): Promise<void> {
    const { resourceVersion } = stored?.metadata ?? {};
    try {
      stored = await (stored
        ? cluster.update(TYPES.Secret, { ...secret, metadata: { ...secret.metadata, resourceVersion } }, options)
        : cluster.create(TYPES.Secret, secret, options));
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      const current = await cluster.get(address);
      const wasStored = bytesOf(current).equals(bytesOf(secret));
      if (!wasStored && (isRetry || !bytesOf(current).equals(bytesOf(stored)))) {
        throw new Unreachable({ code: "lock-lost", message: "another command has changed the release's record" });
      }
      stored = current;
      if (!wasStored) await writeHead(secret, true);
    }
  }

  const removals = new Map<string, Promise<unknown>>();
  function removeOnce(name: string): Promise<unknown> {
    const removal = removals.get(name) ?? cluster.remove(addressOf(name), options);
    removals.set(name, removal);
    removal.catch(() => removals.delete(name));
    return removal;
  }

  const store: Store = {
    release,
    exists: stored !== undefined,
    head: stored ? decodeHead(stored) : { salt: randomBytes(16).toString("hex"), revisions: [], inventory: [] },

    async contentsOf(revision) {
      const parts = await Promise.all(
        partNames(revision).map(async (name) => {
          const part = await cluster.get(addressOf(name), { signal });
          if (!part) throw damaged(name, `a part of revision ${revision.revision} is missing`, DAMAGED_CONTENTS_HINT);
          return part;
        }),
      );
      return decodeContents(parts);
    },

    async save(next, added = []) {
      const encoded = added.map(({ revision, contents }) => ({
        revision,
        parts: encodeContents(release, revision.revision, contents),
      }));
      const all = [...next.revisions, ...encoded.map(({ revision, parts }) => ({ ...revision, parts: parts.length }))];
      const kept = retained(all);
      // A revision stays listed until its parts are gone. They go while the deploy runs, and its next save drops it.
      const head = { ...next, revisions: added.length > 0 ? all : kept };
      if (stored && toJson(head) === toJson(store.head)) return;
      const secret = encodeHead(release, head);
      const growth = added.length > 0 ? head.inventory.filter(({ uid }) => !uid).length * ENTRY_GROWTH : 0;
      if (bytesOf(secret).length + growth > PART_BYTES) {
        const message = `the list of the release's ${head.inventory.length} objects does not fit in its record's limit of 1 MB`;
        throw new Refusal({ code: "limit-exceeded", message, hint: "Split it into several releases." });
      }
      const expired = store.head.revisions.filter(({ revision }) => !kept.some((one) => one.revision === revision));
      const expiring = Promise.all(expired.flatMap(partNames).map(removeOnce));
      if (added.length > 0) expiring.catch(() => undefined);
      else await expiring;
      const rest = Promise.all(
        encoded
          .flatMap(({ parts }) => parts)
          .map((part) => cluster.apply(TYPES.Secret, part, { ...options, force: true })),
      );
      // A crash must leave no good revision without its contents.
      if (added.some(({ revision }) => revision.outcome !== "deploying")) await rest;
      await Promise.all([rest, writeHead(secret).then(() => Object.assign(store, { head, exists: true }))]);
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
