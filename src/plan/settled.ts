// What an attempt wrote is normally no state to return to. These are the exceptions.

import { healthAlone, isComplete, settingsUnder } from "../health/assess.ts";
import { isCustom, isWorkload } from "../model/kinds.ts";
import { EDIT_MANAGER } from "../model/marks.ts";
import { type Key, keyOf, type KubeObject } from "../model/object.ts";
import { isOnTrial } from "../model/record.ts";
import { isIngressOrRoute } from "../model/service-refs.ts";
import { boundFieldsOf } from "./autoscalers.ts";
import { namedBy, runsOnData, serves } from "./exemptions.ts";
import { type FieldSet, isEmpty, pathOf, setOf, subtract, under } from "./field-set.ts";
import { isByHand, isOurApply } from "./managers.ts";
import { RESTART } from "./takeover.ts";
import type { LiveState } from "./types.ts";

/** Whether a person has changed what the object runs or holds since our last apply. Both times are the server's. */
function isHotfixed(live: KubeObject): boolean {
  const entries = live.metadata.managedFields ?? [];
  const appliedAt = entries.find(isOurApply)?.time ?? "";
  const content = (set: FieldSet): FieldSet =>
    isWorkload(live)
      ? subtract(under(set, pathOf("spec", "template")), under(set, RESTART))
      : subtract(set, under(set, pathOf("metadata")));
  // Our own edits to anything but a workload only steer traffic.
  const isPerson = (manager: string): boolean => isByHand(manager) || (manager === EDIT_MANAGER && isWorkload(live));
  return entries.some(
    (entry) =>
      !entry.subresource &&
      isPerson(entry.manager ?? "") &&
      (entry.time ?? "") >= appliedAt &&
      !isEmpty(content(setOf(entry))),
  );
}

/** Whether it may have changed its data on this version. Any custom resource that is up may have, apart from a route or an autoscaler. */
function hasRunOnData(live: KubeObject, rules: LiveState["healthRules"]): boolean {
  if (isIngressOrRoute(live) || boundFieldsOf(live)) return false;
  return isCustom(live)
    ? healthAlone(live, settingsUnder(rules, live)).state === "ready"
    : runsOnData(live, new Map()) && isComplete(live, rules);
}

/**
 * The objects on trial that have become what runs: those fixed by hand, the holders of data whose rollout completed,
 * and what those need. To undo the config under a working hotfix would make a combination that has never run.
 */
export function settledKeys({ live, inventory, healthRules }: LiveState): Set<Key> {
  const onTrial = [...live].filter(([key]) => isOnTrial(inventory.get(key)));
  const settled = onTrial
    .filter(([, object]) => isHotfixed(object) || hasRunOnData(object, healthRules))
    .map(([, object]) => object);
  const workloads = settled.filter(isWorkload);
  const serving = onTrial.filter(([, object]) => workloads.some((workload) => serves(object, workload)));
  return new Set([...settled.map(keyOf), ...settled.flatMap(namedBy), ...serving.map(([key]) => key)]);
}
