// Two ways to get at a collection: one list, or a watch that keeps its first list current.
import { hasCode, ifAllowed } from "../../kube/api-error.ts";
import type { Runtime } from "../../kube/runtime.ts";
import type { Collection } from "../../kube/types.ts";
import { PART_OF } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { type Informer, startInformer } from "../../watch/informer.ts";

/** Reads a collection. Resolves to undefined for one that may not be listed. */
export type Reader = (collection: Collection) => Promise<KubeObject[] | undefined>;

export function listReader({ cluster, signal }: Runtime): Reader {
  return (collection) => ifAllowed(cluster.list(collection, { signal }));
}

/** Whether the object is a release's, whose drift is told from the owners of its fields. */
const mayDrift = ({ metadata }: KubeObject): boolean => metadata.labels?.[PART_OF] !== undefined;

/** A reader that keeps an informer for each collection. One that may be listed but not watched is listed each time. */
export function watchReader(runtime: Runtime, onChange: () => void): Reader {
  const informers = new Map<string, { informer: Informer; ended?: { error: unknown } }>();
  return async (collection) => {
    const key = JSON.stringify(collection);
    const entry = informers.get(key) ?? {
      informer: startInformer(
        runtime,
        collection,
        {
          onChange,
          onTrust: onChange,
          onError(error) {
            entry.ended = { error };
            onChange();
          },
        },
        mayDrift,
      ),
    };
    informers.set(key, entry);
    await entry.informer.listed;
    runtime.signal.throwIfAborted();
    if (!entry.ended) return [...entry.informer.objects.values()];
    if (!hasCode(entry.ended.error, 403, 404, 405)) throw entry.ended.error;
    return listReader(runtime)(collection);
  };
}
