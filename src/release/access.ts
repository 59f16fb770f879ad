// Getting at a release: its lock and its records.
import { hasCode } from "../kube/api-error.ts";
import { anyOf, type Session } from "../kube/runtime.ts";
import { headNameOf, type ReleaseId } from "../model/marks.ts";
import { Refusal } from "../model/problem.ts";
import { type Permission, TYPES } from "../model/resource-type.ts";
import { missingNamespaceIn, namespaceProblem } from "../plan/parse-api-error.ts";
import { needs, needsFor } from "../plan/permissions.ts";
import { acquireLock } from "./lock.ts";
import { openStore, type Store } from "./store.ts";

export const LOCK_PATIENCE = 600_000;

export type ReleaseSession = Session & { release: ReleaseId };

export function inRelease(session: Session, name: string): ReleaseSession {
  return { ...session, release: { name, namespace: session.namespace } };
}

/** `body` gets a session whose writes are guarded by the lock, and whose signal also aborts when that is lost. */
export async function withLock<T>(
  session: ReleaseSession,
  purpose: string,
  timeout: number | undefined,
  body: (locked: ReleaseSession) => Promise<T>,
): Promise<T> {
  const { cluster, emit, signal, release } = session;
  const lock = await acquireLock(cluster, {
    namespace: release.namespace,
    name: headNameOf(release.name),
    purpose: `tiderun ${purpose}`,
    patience: timeout ?? LOCK_PATIENCE,
    onWait: (holder) => emit({ type: "lock-waiting", holder }),
    signal,
  }).catch((error: unknown) => {
    throw hasCode(error, 404) && missingNamespaceIn(error) ? new Refusal(namespaceProblem(release.namespace)) : error;
  });
  try {
    return await body({ ...session, assertLockHeld: lock.assertHeld, signal: anyOf(signal, lock.lost) });
  } catch (error) {
    throw lock.lost.aborted ? lock.lost.reason : error;
  } finally {
    await lock.release();
  }
}

/** `purpose` refuses the record of the other kind, which would be misread as a list of things to prune. */
export async function storeOf(
  { cluster, release, signal, assertLockHeld }: ReleaseSession,
  purpose?: "release" | "addons",
): Promise<Store> {
  const store = await openStore(cluster, release, { signal, beforeSend: async () => assertLockHeld?.() });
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
