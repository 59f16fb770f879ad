import type { Runtime } from "../kube/runtime.ts";
import { isCustom, isKind, onlyKind } from "../model/kinds.ts";
import { TYPES } from "../model/resource-type.ts";
import { deletionWaves, mayBeInUse, spare, type Usage } from "../plan/removals.ts";
import type { Removal } from "../plan/types.ts";
import { listIn } from "./read.ts";
import { awaitGone, removeAll } from "./remove.ts";

/** How long an operator that is being pruned too gets to finalise its custom resources. */
export const FINALISING = 60_000;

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

/** `onDone` gets each removal, with `keep` set if it stayed. What cannot be deleted is left for the next deploy. */
export async function prune(
  runtime: Runtime,
  removals: readonly Removal[],
  onDone: (removal: Removal) => void,
): Promise<void> {
  for (const removal of removals) if (removal.keep) onDone(removal);
  const waves = deletionWaves(removals.filter(({ keep }) => !keep));
  for (const [index, wave] of waves.entries()) {
    const { handled, refusals } = await removeAll(runtime, wave);
    for (const warning of refusals) runtime.emit({ type: "warning", warning });
    handled.forEach(onDone);

    const later = waves.slice(index + 1).flat();
    const finalising = handled.filter(({ keep, live }) => !keep && isCustom(live) && live.metadata.finalizers?.length);
    const stuck = later.length > 0 ? await awaitGone(runtime, finalising, FINALISING) : [];
    if (stuck.length === 0) continue;
    for (const warning of stuck) runtime.emit({ type: "warning", warning });
    for (const removal of later) onDone({ ...removal, keep: `it may be needed to finalise ${stuck[0]?.object}` });
    return;
  }
}
