// Stops a release's deploys, and lets them go on. Neither waits for the lock.

import { ifAllowed } from "../kube/api-error.ts";
import { warnOf } from "../kube/runtime.ts";
import { authorText } from "../model/author.ts";
import { type Freeze, freezeText } from "../model/freeze.ts";
import { headNameOf } from "../model/marks.ts";
import { TYPES } from "../model/resource-type.ts";
import type { Result } from "../model/result.ts";
import { existingStoreOf, inRelease, type ReleaseSession } from "../release/access.ts";
import { authorOf } from "../release/author.ts";
import { writeFreeze } from "../release/freeze.ts";
import { holderNoteOf, holderOf, isDeploying } from "../release/lease.ts";
import type { Store } from "../release/store.ts";
import type { ReleaseOptions } from "./options.ts";
import { announce, workloadsIn } from "./release/announce.ts";
import { operate } from "./session.ts";
import { badOption } from "./validate.ts";

/** `message` says why. */
export type FreezeOptions = ReleaseOptions & { message?: string };

const LONGEST_REASON = 1000;

/** Freezes the release, in place of any earlier freeze. */
export async function setFreeze(session: ReleaseSession, store: Store, message: string): Promise<Freeze> {
  if (message.length > LONGEST_REASON)
    throw badOption("the length of -m", message.length, `at most ${LONGEST_REASON} characters`);
  const { user, actor } = await authorOf(session, message);
  const frozen = { user, ...(actor && { actor }), time: new Date(session.clock.now()).toISOString(), message };
  await writeFreeze(session, frozen);
  if (store.freeze) session.emit({ type: "note", message: `this replaces the freeze ${freezeText(store.freeze)}` });
  const summary = `${session.release.name} is frozen`;
  const workloads = workloadsIn(store.head.inventory);
  await announce(session, [{ type: "Normal", reason: "Frozen", summary, workloads }], message);
  return frozen;
}

/** Warns of a deploy that had the lock before the freeze was set, since the freeze does not stop it. */
async function warnOfRunningDeploy(session: ReleaseSession): Promise<void> {
  const { name, namespace } = session.release;
  const lease = await ifAllowed(session.cluster.get({ type: TYPES.Lease, namespace, name: headNameOf(name) }, session));
  if (!isDeploying(lease)) return;
  const note = holderNoteOf(lease);
  const holder = [holderOf(lease), note && authorText(note)].filter(Boolean).join(", by ");
  const message = `a deploy is already running, and goes on: ${holder}`;
  const erases = note ? "" : "It is of tiderun 0.1.0, and will erase the freeze. ";
  const hint = `${erases}To stop it and undo it: tiderun rollback ${name} --freeze`;
  warnOf(session, [{ code: "deploy-running", message, hint }]);
}

/** Refuses the release's deploys and promotions until `unfreeze`. */
export function freeze(options: FreezeOptions): Promise<Result> {
  return operate(options, {}, async (plain) => {
    const session = inRelease(plain, options.release);
    const frozen = await setFreeze(session, await existingStoreOf(session), options.message || "no reason was given");
    await warnOfRunningDeploy(session);
    return { outcome: "succeeded", freeze: frozen };
  });
}

/** Ends a release's freeze. It also succeeds when there is none. */
export function unfreeze(options: FreezeOptions): Promise<Result> {
  return operate(options, {}, async (plain) => {
    const session = inRelease(plain, options.release);
    const store = await existingStoreOf(session);
    if (!store.freeze) {
      session.emit({ type: "note", message: `${options.release} was not frozen` });
      return { outcome: "succeeded" };
    }
    await writeFreeze(session, undefined);
    session.emit({ type: "note", message: `ended the freeze ${freezeText(store.freeze)}` });
    const summary = `${options.release} is no longer frozen`;
    const workloads = workloadsIn(store.head.inventory);
    await announce(session, [{ type: "Normal", reason: "Unfrozen", summary, workloads }], options.message);
    return { outcome: "succeeded" };
  });
}
