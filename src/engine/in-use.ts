import type { Runtime } from "../kube/runtime.ts";
import { isKind, onlyKind } from "../model/kinds.ts";
import { TYPES } from "../model/resource-type.ts";
import { mayBeInUse, spare, type Usage } from "../plan/removals.ts";
import type { Removal } from "../plan/types.ts";
import { listIn } from "./read.ts";

/** Marks what must stay after all, going by the pods that are there now. `namespaces` are those of the release. */
export async function spareInUse(
  runtime: Runtime,
  removals: readonly Removal[],
  workloads: Pick<Usage, "incomplete" | "rolling">,
  namespaces: readonly (string | undefined)[],
): Promise<Removal[]> {
  const used = removals.filter((removal) => !removal.keep && mayBeInUse(removal));
  const scope = used.flatMap(({ id }) => (id.namespace ? [id.namespace] : namespaces));
  const between = [
    ...(workloads.rolling?.length || removals.some(({ live }) => isKind(live, "Deployment.apps"))
      ? [TYPES.ReplicaSet]
      : []),
    ...(removals.some(({ live }) => isKind(live, "CronJob.batch")) ? [TYPES.Job] : []),
  ];
  const [pods, owners = []] = await Promise.all([
    listIn(runtime, [TYPES.Pod], scope),
    listIn(runtime, between, scope, true),
  ]);
  const spared = spare(removals, { pods: onlyKind(pods ?? [], "Pod"), owners, ...workloads });
  if (pods) return spared;
  const keep = "this account may not list the pods that could use it";
  return spared.map((removal) => (mayBeInUse(removal) ? { ...removal, keep: removal.keep ?? keep } : removal));
}
