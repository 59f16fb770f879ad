// An informer: a local copy of a collection, kept current by a watch.
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import type { Collection } from "../kube/types.ts";
import { controllerUidOf, type KubeObject } from "../model/object.ts";
import { textAt } from "../util/data.ts";

export type Informer = {
  /** By UID, as are the others. */
  objects: Map<string, KubeObject>;
  /** Under the UID of their controller or, for events, of their subject. */
  byParent: Map<string, Map<string, KubeObject>>;
  /** From when the copy is current: never, while contact is lost. */
  trustedFrom: number;
  /** Resolves with the first list, or when the informer ends without one. */
  listed: Promise<void>;
};

export type InformerHandlers = {
  /** `object` is the last known state when it was `deleted`. `initial` is true for the first list. */
  onChange: (object: KubeObject, change: { previous?: KubeObject; deleted: boolean; initial: boolean }) => void;
  onTrust: () => void;
  onError: (error: unknown) => void;
};

/** How long after a reconnection the copy is not trusted. The changes that were missed need a moment to arrive. */
const CATCH_UP = 1000;

export function parentOf(object: KubeObject): string | undefined {
  return object.kind === "Event" ? textAt(object, "involvedObject", "uid") : controllerUidOf(object);
}

export function startInformer(
  { cluster, clock, signal }: ReadOnlyRuntime,
  collection: Collection,
  handlers: InformerHandlers,
  keepsOwners: (object: KubeObject) => boolean = () => false,
): Informer {
  let onListed = (): void => {};
  let initial = true;
  const informer: Informer = {
    objects: new Map(),
    byParent: new Map(),
    trustedFrom: 0,
    listed: new Promise((resolve) => (onListed = resolve)),
  };

  function put(object: KubeObject, deleted: boolean): void {
    const uid = object.metadata.uid ?? "";
    const previous = informer.objects.get(uid);
    if (!deleted && previous?.metadata.resourceVersion === object.metadata.resourceVersion) return;
    // Drops managedFields. No health rule reads them, and they are half of a pod's size.
    if (!keepsOwners(object)) object.metadata.managedFields = undefined;
    if (previous) informer.byParent.get(parentOf(previous) ?? "")?.delete(uid);
    if (deleted) informer.objects.delete(uid);
    else {
      informer.objects.set(uid, object);
      const parent = parentOf(object);
      if (parent)
        informer.byParent.set(
          parent,
          (informer.byParent.get(parent) ?? new Map<string, KubeObject>()).set(uid, object),
        );
    }
    handlers.onChange(object, { previous, deleted, initial });
  }

  const onList = (items: KubeObject[]): void => {
    const present = new Set(items.map(({ metadata }) => metadata.uid));
    for (const [uid, object] of informer.objects) if (!present.has(uid)) put(object, true);
    for (const item of items) put(item, false);
    initial = false;
    onListed();
  };
  const onContact = (current: boolean): void => {
    if (!current) informer.trustedFrom = Infinity;
    else if (informer.trustedFrom === Infinity) informer.trustedFrom = clock.now() + CATCH_UP;
    handlers.onTrust();
  };
  void cluster
    .follow({ ...collection, cached: true }, { onList, onChange: put, onContact }, signal)
    .catch(handlers.onError)
    .finally(onListed);
  return informer;
}
