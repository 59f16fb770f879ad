// The write of a manifest that server-side apply cannot express: one that repeats an `env` name.
import { hasCode } from "../kube/api-error.ts";
import { addressOf } from "../kube/runtime.ts";
import type { Cluster, WriteOptions } from "../kube/types.ts";
import { MANAGER } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { projectionPatch } from "../plan/predict-apply.ts";
import { takeoverFor } from "../plan/takeover.ts";
import type { Change } from "../plan/types.ts";

const TRIES = 10;

/**
 * Creates the object, or patches it to what an apply would give. The repeats have to be stored, because `kubectl apply`
 * puts the first value in force when it finds only one entry of the name.
 */
export async function writeWhole(
  cluster: Cluster,
  { type, toApply, keepReplicas, takeover }: Change,
  given: WriteOptions,
): Promise<KubeObject> {
  const address = addressOf(type, idOf(toApply));
  const options = { ...given, manager: MANAGER };
  for (let tries = 1; ; tries++) {
    const live = await cluster.get(address, { signal: given.signal });
    try {
      if (!live) return await cluster.create(type, toApply, options);
      const { managedFields = [], resourceVersion } = live.metadata;
      const owners = takeoverFor(live, toApply, keepReplicas, takeover) ?? { managedFields, from: [] };
      const guard = { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion };
      const body = [guard, ...projectionPatch(live, toApply, owners)];
      return await cluster.patch(address, { type: "json", body }, options);
    } catch (error) {
      if (!hasCode(error, 409) || tries === TRIES) throw error;
    }
  }
}
