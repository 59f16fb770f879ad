// Sets a release's freeze, and holds commands to it.
import { warnOf } from "../kube/runtime.ts";
import { type Freeze, freezeText } from "../model/freeze.ts";
import { FREEZE, headNameOf, MANAGER } from "../model/marks.ts";
import { Refusal } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import type { ReleaseSession } from "./access.ts";
import type { Store } from "./store.ts";

/** What a command does about a freeze. A plan only warns, and a command that `mayIgnore` one has the flag for it. */
export type FreezePolicy = { isPlan?: boolean; ignoreFreeze?: boolean; mayIgnore?: boolean };

/** Refuses a command on a frozen release, or warns of the freeze. */
export function heedFreeze(session: ReleaseSession, { freeze }: Pick<Store, "freeze">, policy: FreezePolicy): void {
  if (!freeze) return;
  const { name } = session.release;
  const message = `${name} was frozen ${freezeText(freeze)}`;
  const override = policy.mayIgnore ? " To ship a fix past it, give --ignore-freeze, which the history records." : "";
  const hint = policy.ignoreFreeze ? "It stays frozen." : `End the freeze with: tiderun unfreeze ${name}.${override}`;
  if (!policy.isPlan && !policy.ignoreFreeze) throw new Refusal({ code: "frozen", message, hint });
  warnOf(session, [{ code: "frozen", message, hint }]);
}

/** Sets or ends the freeze. It needs no lock, since it changes nothing that the lock's holder writes. */
export async function writeFreeze({ cluster, release }: ReleaseSession, freeze: Freeze | undefined): Promise<void> {
  const address = { type: TYPES.Secret, namespace: release.namespace, name: headNameOf(release.name) };
  const body = { metadata: { annotations: { [FREEZE]: freeze ? JSON.stringify(freeze) : null } } };
  await cluster.patch(address, { type: "merge", body }, { manager: MANAGER });
}
