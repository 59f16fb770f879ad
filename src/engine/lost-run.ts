// Whether a task was started by a write whose reply was lost. Repeating that write could start it a second time.
import { ifAllowed } from "../kube/api-error.ts";
import { addressOf, type Runtime } from "../kube/runtime.ts";
import { RUN_MARK } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import type { Change } from "../plan/types.ts";
import { at, textAt } from "../util/data.ts";
import type { Watcher } from "../watch/watcher.ts";

/** A Job that cleans itself up can come and go while no watch is open. Then only its events remain. */
async function uidsInEvents(runtime: Runtime, job: KubeObject): Promise<string[]> {
  if (at(job, "spec", "ttlSecondsAfterFinished") === undefined) return [];
  const { namespace, name } = job.metadata;
  const fieldSelector = `involvedObject.kind=Job,involvedObject.name=${name}`;
  const events = await ifAllowed(runtime.cluster.list({ type: TYPES.Event, namespace, fieldSelector }, runtime));
  return events?.flatMap((event) => textAt(event, "involvedObject", "uid") ?? []) ?? [];
}

/** Call it before the write, so that earlier runs can be told from this one. It resolves to the way to look for it. */
export async function lostRunFinder(
  runtime: Runtime,
  watcher: Watcher,
  { key, type, toApply, live, taskRunId }: Change,
): Promise<() => Promise<KubeObject | undefined>> {
  const earlier = new Set([live?.metadata.uid, ...(await uidsInEvents(runtime, toApply))]);
  const isThisRun = ({ metadata }: KubeObject): boolean =>
    !earlier.has(metadata.uid) && metadata.annotations?.[RUN_MARK] === taskRunId;
  return async () => {
    const present = await runtime.cluster.get(addressOf(type, idOf(toApply)), runtime);
    if (present) return isThisRun(present) ? present : undefined;
    const departed = (await watcher.departed(key)).find(isThisRun);
    if (departed) return departed;
    const uid = (await uidsInEvents(runtime, toApply)).find((one) => !earlier.has(one));
    return uid ? { ...toApply, metadata: { ...toApply.metadata, uid } } : undefined;
  };
}
