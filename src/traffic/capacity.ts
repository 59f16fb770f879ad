// Gives a version back its pods before it gets its traffic back.

import { addressOf, type Runtime } from "../kube/runtime.ts";
import { HANDOVER_MANAGER } from "../model/marks.ts";
import { keyOf, type KubeObject, nameOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import type { Route, Weight } from "../plan/steps.ts";
import { poll } from "../util/clock.ts";
import { numberAt, uniqueBy } from "../util/data.ts";
import { editTraffic } from "./edit.ts";

/** Past this, traffic goes back to the pods that there are, since the other version has failed. */
export const CAPACITY_LIMIT = 60_000;

/** Scales up the versions that have shrunk below the size in their weight, and waits for those pods. */
export async function restoreCapacity(runtime: Runtime, routes: readonly Route[]): Promise<Problem[]> {
  const restore = async ({ deployment, replicas = 0 }: Weight): Promise<Problem[]> => {
    const read = (): Promise<KubeObject | undefined> =>
      runtime.cluster.get(addressOf(TYPES.Deployment, deployment), runtime);
    const object = replicas > 0 ? await read() : undefined;
    if (!object || (numberAt(object, "spec", "replicas") ?? 1) >= replicas) return [];
    runtime.emit({ type: "note", message: `${nameOf(object)} had shrunk, and goes back to ${replicas} pods first` });
    const patch = { type: "merge", body: { spec: { replicas } } } as const;
    const problems = await editTraffic(runtime, { type: TYPES.Deployment, object, patch, manager: HANDOVER_MANAGER });
    if (problems.length === 0)
      await poll(
        runtime,
        CAPACITY_LIMIT,
        async () => (numberAt(await read(), "status", "readyReplicas") ?? 0) >= replicas,
      );
    return problems;
  };
  const weights = uniqueBy(
    routes.flatMap((route) => route.weights),
    ({ deployment }) => keyOf(deployment),
  );
  return (await Promise.all(weights.map(restore))).flat();
}
