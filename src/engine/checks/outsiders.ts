// The objects in a plan's namespaces that are not in the plan. Each list is read once, however many checks ask.

import type { Runtime } from "../../kube/runtime.ts";
import { groupKindOf, keyOf, type KubeObject } from "../../model/object.ts";
import { type ResourceType, TYPES } from "../../model/resource-type.ts";
import type { Changes } from "../../plan/strategy.ts";
import { keysOf } from "../../plan/types.ts";
import { listIn } from "../read.ts";

const WORKLOAD_TYPES = [TYPES.Deployment, TYPES.StatefulSet, TYPES.DaemonSet, TYPES.ReplicationController];

export type Outsiders = {
  /** None where the account may not list the type. */
  ofType: (type: ResourceType, namespace: string | undefined) => Promise<KubeObject[]>;
  workloads: (namespace: string | undefined) => Promise<KubeObject[]>;
};

export function outsidersOf(runtime: Runtime, { changes, removals }: Changes): Outsiders {
  const known = new Set(
    keysOf([...changes.filter(({ action }) => action !== "kept"), ...removals.filter(({ keep }) => !keep)]),
  );
  const lists = new Map<string, Promise<KubeObject[]>>();
  const ofType: Outsiders["ofType"] = (type, namespace) => {
    const name = `${groupKindOf(type)}/${namespace}`;
    const list =
      lists.get(name) ??
      listIn(runtime, [type], [namespace]).then((all = []) =>
        all.filter((one) => !known.has(keyOf(one)) && !one.metadata.deletionTimestamp),
      );
    lists.set(name, list);
    return list;
  };
  return {
    ofType,
    workloads: async (namespace) => (await Promise.all(WORKLOAD_TYPES.map((type) => ofType(type, namespace)))).flat(),
  };
}
