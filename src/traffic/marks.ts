// Notes on the versions of a Deployment where the traffic is, for the commands that come later.

import { addressOf, type Runtime } from "../kube/runtime.ts";
import type { CanaryMark } from "../model/canary.ts";
import { ACTIVE, CANARY_MARK, TRAFFIC_MANAGER, VERSION } from "../model/marks.ts";
import { keyOf, type ObjectId } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import type { Route } from "../plan/steps.ts";
import { uniqueBy } from "../util/data.ts";
import { editTraffic } from "./edit.ts";

async function annotate(
  runtime: Runtime,
  id: ObjectId,
  annotations: Record<string, string | null>,
): Promise<Problem[]> {
  const object = await runtime.cluster.get(addressOf(TYPES.Deployment, id), runtime);
  if (!object?.metadata.labels?.[VERSION]) return [];
  const patch = { type: "merge", body: { metadata: { annotations } } } as const;
  return editTraffic(runtime, { type: TYPES.Deployment, object, patch, manager: TRAFFIC_MANAGER });
}

/** Notes which version has all the traffic. That ends a canary, one way or the other. */
export async function markActive(runtime: Runtime, routes: readonly Route[]): Promise<Problem[]> {
  const weights = uniqueBy(
    routes.flatMap((route) => route.weights),
    ({ deployment }) => keyOf(deployment),
  );
  const marks = weights.map(({ deployment, weight }) =>
    annotate(runtime, deployment, { [ACTIVE]: weight > 0 ? "true" : "draining", [CANARY_MARK]: null }),
  );
  return (await Promise.all(marks)).flat();
}

export function markCanary(runtime: Runtime, id: ObjectId, mark: CanaryMark): Promise<Problem[]> {
  return annotate(runtime, id, { [CANARY_MARK]: JSON.stringify(mark) });
}
