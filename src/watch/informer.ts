// A collection, kept current by a watch.
import { now } from "../kube/runtime.ts";
import type { Cluster, Collection } from "../kube/types.ts";
import { controllerUidOf, type KubeObject } from "../model/object.ts";
import { textAt } from "../util/data.ts";

export type Informer = {
  /** By UID, as are the others. */
  objects: Map<string, KubeObject>;
  /** Under the UID of their controller or, for events, of their subject. */
  byParent: Map<string, Map<string, KubeObject>>;
  /** From when the view can be believed: never, while contact is lost. */
  trustedFrom: number;
  /** Resolves with the first list, or when the feed ends without one. */
  listed: Promise<void>;
};

export type InformerHandlers = {
  /** `object` is the last known state when it was `deleted`. `initial` is true for the first list. */
  onChange: (object: KubeObject, change: { previous?: KubeObject; deleted: boolean; initial: boolean }) => void;
  onTrust: () => void;
  onError: (error: unknown) => void;
};

/** After a gap, the changes that were missed need a moment to arrive. */
const CATCH_UP = 1000;

export function parentOf(object: KubeObject): string | undefined {
  return object.kind === "Event" ? textAt(object, "involvedObject", "uid") : controllerUidOf(object);
}

export function startInformer(
  cluster: Cluster,
  collection: Collection,
  signal: AbortSignal,
  handlers: InformerHandlers,
): Informer {
  let onListed = (): void => {};
  let initial = true;
  const feed: Informer = {
    objects: new Map(),
    byParent: new Map(),
    trustedFrom: 0,
    listed: new Promise((resolve) => (onListed = resolve)),
  };

  function put(object: KubeObject, deleted: boolean): void {
    const uid = object.metadata.uid ?? "";
    const previous = feed.objects.get(uid);
    if (!deleted && previous?.metadata.resourceVersion === object.metadata.resourceVersion) return;
    // It is about half of a pod's size, and no verdict reads it.
    object.metadata.managedFields = undefined;
    if (previous) feed.byParent.get(parentOf(previous) ?? "")?.delete(uid);
    if (deleted) feed.objects.delete(uid);
    else {
      feed.objects.set(uid, object);
      const parent = parentOf(object);
      if (parent)
        feed.byParent.set(parent, (feed.byParent.get(parent) ?? new Map<string, KubeObject>()).set(uid, object));
    }
    handlers.onChange(object, { previous, deleted, initial });
  }

  const onList = (items: KubeObject[]): void => {
    const present = new Set(items.map(({ metadata }) => metadata.uid));
    for (const [uid, object] of feed.objects) if (!present.has(uid)) put(object, true);
    for (const item of items) put(item, false);
    initial = false;
    onListed();
  };
  const onContact = (current: boolean): void => {
    if (!current) feed.trustedFrom = Infinity;
    else if (feed.trustedFrom === Infinity) feed.trustedFrom = now() + CATCH_UP;
    handlers.onTrust();
  };
  void cluster
    .follow({ ...collection, cached: true }, { onList, onChange: put, onContact }, signal)
    .catch(handlers.onError)
    .finally(onListed);
  return feed;
}
