// Getting at a release: its lock and its records.
import { hasCode } from "../kube/api-error.ts";
import { anyOf, type Session, warnOf } from "../kube/runtime.ts";
import { headNameOf, type ReleaseId } from "../model/marks.ts";
import { Refusal } from "../model/problem.ts";
import { type Permission, TYPES } from "../model/resource-type.ts";
import { missingNamespaceIn, namespaceProblem } from "../plan/parse-api-error.ts";
import { needs, needsFor } from "../plan/permissions.ts";
import { authorOf } from "./author.ts";
import { learnEncrypted } from "./encrypted.ts";
import type { LockTakeover } from "./lease.ts";
import type { Precedence } from "./lock-wait.ts";
import { acquireLock, type Lock } from "./lock.ts";
import { openStore, type Store } from "./store.ts";

export const LOCK_TIMEOUT = 600_000;

export type ReleaseSession = Session & {
  release: ReleaseId;
  /** Set when the lock was taken from a deploy. */
  takeover?: LockTakeover;
  /** Runs work that needs no lock beside the lock's release, unless the lock was lost. Absent when none is held. */
  whileReleasing?: (work: (unlocked: ReleaseSession) => Promise<void>) => void;
};

export function inRelease(session: Session, name: string): ReleaseSession {
  return { ...session, release: { name, namespace: session.namespace } };
}

function lockOf(
  session: ReleaseSession,
  purpose: string,
  timeout: number | undefined,
  precedence: Precedence | undefined,
): Promise<Lock> {
  const { cluster, emit, signal, release } = session;
  return acquireLock(cluster, {
    namespace: release.namespace,
    name: headNameOf(release.name),
    purpose: `tiderun ${purpose}`,
    timeout: timeout ?? LOCK_TIMEOUT,
    signal,
    precedence,
    describe: () => authorOf(session, undefined),
    onWait: (holder, { rollingBack, ...author } = {}) =>
      emit({ type: "lock-waiting", holder, ...author, ...(rollingBack && { rollingBack }) }),
    onTakeover: (from) => emit({ type: "note", message: `took the lock from ${from}; waiting for its last write` }),
    whoStopped: async (identity) =>
      (await storeOf(session)).head.revisions.find(({ stoppedHolder }) => stoppedHolder === identity)?.stoppedBy,
  }).catch((error: unknown) => {
    throw hasCode(error, 404) && missingNamespaceIn(error) ? new Refusal(namespaceProblem(release.namespace)) : error;
  });
}

/** `body` gets a session whose writes are guarded by the lock, and whose signal also aborts when that is lost. */
export async function withLock<T>(
  session: ReleaseSession,
  purpose: string,
  timeout: number | undefined,
  body: (locked: ReleaseSession) => Promise<T>,
  precedence?: Precedence,
): Promise<T> {
  const lock = await lockOf(session, purpose, timeout, precedence);
  const lastWork: ((unlocked: ReleaseSession) => Promise<void>)[] = [];
  try {
    return await body({
      ...session,
      cluster: lock.cluster,
      assertLockHeld: lock.assertHeld,
      keepLock: lock.keep,
      signal: anyOf(session.signal, lock.lost),
      takeover: lock.takeover,
      whileReleasing: (work) => lastWork.push(work),
    });
  } catch (error) {
    throw lock.lost.aborted ? lock.lost.reason : error;
  } finally {
    const wasLost = lock.lost.aborted;
    const working = Promise.allSettled(wasLost ? [] : lastWork.map((work) => work(session)));
    const stopper = await lock.release();
    if (stopper !== undefined && !wasLost)
      warnOf(session, [{ code: "stopped", message: `as it ended, its lock was taken by ${stopper}` }]);
    await working;
  }
}

/** `purpose` refuses the record of the other kind, which would be misread as a list of things to prune. */
export async function storeOf(session: ReleaseSession, purpose?: "release" | "addons"): Promise<Store> {
  const { release, redactor } = session;
  const store = await openStore(session, release);
  await learnEncrypted(store, redactor);
  if (!purpose || !store.exists || purpose === (store.head.role ?? "release")) return store;
  const message = `${release.name} is ${purpose === "addons" ? "an ordinary release" : "the record of tiderun addons sync"}`;
  throw new Refusal({
    code: "usage",
    message,
    hint:
      purpose === "addons"
        ? "Choose another name with --release."
        : "Choose another name, or change the add-ons' folder.",
  });
}

export async function existingStoreOf(session: ReleaseSession, purpose?: "release"): Promise<Store> {
  const store = await storeOf(session, purpose);
  if (store.exists) return store;
  const { name, namespace } = session.release;
  throw new Refusal({
    code: "release-not-found",
    message: `there is no release ${name} in the namespace ${namespace}`,
    hint: "Check the name, -n and --context.",
  });
}

/** A Lease is created with a POST, which no rule can limit by name. */
export function lockPermissions({ name, namespace }: ReleaseId): Permission[] {
  return [
    ...needs(["create"], TYPES.Lease, namespace),
    ...needsFor(["get", "update", "delete"], TYPES.Lease, { namespace, name: headNameOf(name) }),
  ];
}

/** The rights to Secrets are for any name, because each revision's Secrets have new ones. */
export function recordPermissions(release: ReleaseId): Permission[] {
  return [
    ...needs(["get", "create", "update", "patch", "delete"], TYPES.Secret, release.namespace),
    ...lockPermissions(release),
  ];
}
