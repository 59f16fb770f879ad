// Reads everything that the planner needs to know of the cluster.

import { healthRuleFor, prepareRules } from "../health/rules.ts";
import type { Session } from "../kube/runtime.ts";
import { isCustom, isWorkload } from "../model/kinds.ts";
import { applySetIdOf } from "../model/marks.ts";
import { keyOf } from "../model/object.ts";
import { TYPES, versionsOf } from "../model/resource-type.ts";
import { secretValuesOf } from "../model/secret-values.ts";
import { needsComparing } from "../plan/changes.ts";
import { type Desired, keysOf, type LiveState } from "../plan/types.ts";
import { learnEncryptedBehind } from "../release/behind.ts";
import type { Ledger } from "../release/ledger.ts";
import type { Input } from "./profile.ts";
import { emptyReads, fillIn, listIn, lookUp, toLookUp } from "./read.ts";

function isScalable({ object, type }: Desired): boolean {
  return isWorkload(object) || (isCustom(object) && type.subresources?.includes("scale") === true);
}

/** The manifests' objects are read while the ledger is, and then whatever else the ledger lists. */
export async function readLiveState(
  session: Session,
  desired: readonly Desired[],
  ledger: Pick<Ledger, "release" | "open" | "observe">,
  { namespaceIs, judging }: Pick<Input, "namespaceIs" | "judging"> = {},
): Promise<LiveState> {
  const { release } = ledger;
  const healthRules = judging?.health;
  const setId = release && applySetIdOf(release);
  const reads = emptyReads();
  const namespaces = desired.filter(isScalable).map(({ object }) => object.metadata.namespace);
  const [{ salt, inventory }, discovery, autoscalers] = await Promise.all([
    ledger.open(desired),
    session.cluster.discover(session),
    listIn(session, [TYPES.HorizontalPodAutoscaler], namespaces),
    lookUp(session, reads, desired.map(toLookUp), { setId }),
    prepareRules(healthRules),
  ]);

  const keys = new Set(keysOf(desired));
  const leftovers = [...inventory].flatMap(([key, id]) => {
    const [type] = keys.has(key) ? [] : versionsOf(discovery, id);
    return type ? [{ id, type }] : [];
  });
  const neededWhole = desired.filter(
    (one) => needsComparing(one, { release, inventory, live: reads.live }) || healthRuleFor(one.object, healthRules),
  );
  await Promise.all([
    lookUp(session, reads, leftovers, { setId, whole: true }),
    fillIn(session, reads, neededWhole.map(toLookUp)),
    // What another release decrypted into an object shows in its diff, and in what its pods print.
    learnEncryptedBehind(session, [...reads.live.values()], release),
  ]);

  const { live } = reads;
  session.redactor.learn([...live.values()].flatMap(secretValuesOf));
  // It was created only to hold the lock and the record, so it counts as this deploy's.
  if (namespaceIs === "new") live.delete(keyOf({ group: "", kind: "Namespace", name: session.namespace }));
  return { release, salt, live, inventory: ledger.observe?.(inventory, live) ?? inventory, autoscalers, healthRules };
}
