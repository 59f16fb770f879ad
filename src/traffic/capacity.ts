// Gives a version back its pods before it gets its traffic back.

import { addressOf, type Runtime } from "../kube/runtime.ts";
import { HANDOVER_MANAGER } from "../model/marks.ts";
import { keyOf, type KubeObject, nameOf, type ObjectId } from "../model/object.ts";
import { about, type Problem } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { idleIn, type Route, servingIn, type Weight } from "../plan/steps.ts";
import { hasReadyPod } from "../strategies/versions/switches.ts";
import { poll } from "../util/clock.ts";
import { numberAt, uniqueBy } from "../util/data.ts";
import { editTraffic } from "./edit.ts";

/** Past this, traffic goes back to the pods that there are, since the other version has failed. */
export const CAPACITY_LIMIT = 60_000;

/** How long a version with no ready pod is given to get one, as after a restart. */
export const SERVING_LIMIT = 10_000;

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

/** The versions that would get all traffic with no ready pod, from one that has some. They are given a while first. */
export async function unservedProblems(runtime: Runtime, routes: readonly Route[]): Promise<Problem[]> {
  const isServing = async (id: ObjectId): Promise<boolean> => {
    const deployment = await runtime.cluster.get(addressOf(TYPES.Deployment, id), runtime);
    return deployment !== undefined && hasReadyPod(deployment);
  };
  const anyServes = async (ids: readonly ObjectId[]): Promise<boolean> =>
    (await Promise.all(ids.map(isServing))).includes(true);
  const check = async (route: Route): Promise<Problem[]> => {
    const isSafe = async (): Promise<boolean> =>
      (await anyServes(servingIn(route))) || !(await anyServes(idleIn(route)));
    if (await poll(runtime, SERVING_LIMIT, isSafe)) return [];
    const message = "it has no ready pod, so the canary, which has, keeps its traffic";
    const hint = "Mend it and try again, deploy a fix, or give the canary all traffic with promote --full.";
    return servingIn(route).map((id) => ({ code: "switch-failed", ...about(id), message, hint }));
  };
  return (await Promise.all(routes.filter(({ router }) => router === "service-selector").map(check))).flat();
}
