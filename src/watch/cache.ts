// The watcher's cache: the informers that some objects' verdicts need, shared between them.
import { hasFailedWhole } from "../health/failed-pods.ts";
import { childTypesOf, needsWatching } from "../health/inputs.ts";
import type { RelatedObjects } from "../health/types.ts";
import { hasCode } from "../kube/api-error.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import type { Collection } from "../kube/types.ts";
import type { ObjectSettings } from "../model/annotations.ts";
import { isKind, type Node, onlyKind, type Pod } from "../model/kinds.ts";
import { PART_OF } from "../model/marks.ts";
import { groupKindOf, keyOf, type KubeObject } from "../model/object.ts";
import { REVISION_NUMBER } from "../model/pod-template.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { groupBy, numberAt } from "../util/data.ts";
import { type Informer, parentOf, startInformer } from "./informer.ts";
import { createPodHistory } from "./pod-history.ts";
import { scopesFor } from "./scope.ts";

export type WatchedObject = { manifest: KubeObject; type: ResourceType; settings?: ObjectSettings };

export type WatchCache = {
  /** Opens the informers that these need, and resolves once each has its first list. */
  startWatching: (subjects: readonly WatchedObject[]) => Promise<void>;
  /** The subject's latest state under this UID, and whether that was its last. Undefined until its informer shows it. */
  find: (key: string, uid: string) => { object: KubeObject; deleted: boolean } | undefined;
  /** Objects with the subject's name that were seen to be deleted. */
  departed: (key: string) => KubeObject[];
  /** `onRead` gets each UID whose change could alter what was read. */
  related: (key: string, writtenAt: number | undefined, onRead: (uid: string) => void) => RelatedObjects;
  /** From when every informer can be believed. */
  trustedFrom: () => number;
};

export type WatchCacheHandlers = { onChange: (uid?: string) => void; onError: (error: unknown) => void };

const NODES = "nodes";
const revisionOf = ({ metadata }: KubeObject): number => Number(metadata.annotations?.[REVISION_NUMBER] ?? 0);

export function createWatchCache(runtime: ReadOnlyRuntime, handlers: WatchCacheHandlers): WatchCache {
  const { clock, emit } = runtime;
  const informers = new Map<string, Informer>();
  const watched = new Map<string, { own: Informer; children: Informer[]; byName: Collection }>();
  const gone = new Map<string, KubeObject[]>();
  const history = createPodHistory();
  /** The pods that were seen to fail whole, by their owner's UID. StatefulSets and DaemonSets delete theirs at once. */
  const failedPods = new Map<string | undefined, { at: number; pod: Pod }[]>();
  const nodes = { initial: new Map<string, Node>(), late: new Map<string, Node>() };

  function reportScaling(informer: Informer, set: KubeObject, previous: KubeObject | undefined): void {
    const owner = set.metadata.ownerReferences?.find(({ controller }) => controller);
    const object = { group: "apps", kind: "Deployment", namespace: set.metadata.namespace, name: owner?.name ?? "" };
    const [from = 0, to = 0] = [previous, set].map((state) => numberAt(state, "spec", "replicas"));
    if (from === to || owner?.kind !== "Deployment" || !watched.get(keyOf(object))?.children.includes(informer)) return;
    const current = [...(informer.byParent.get(owner.uid)?.values() ?? [])].every(
      (other) => revisionOf(other) <= revisionOf(set),
    );
    emit({ type: "scaled", object, replicaSet: set.metadata.name, current, from, to });
  }

  /**
   * Gives each subject of a forbidden informer one of its own, which a rule with `resourceNames` allows. Returns false
   * when the informer is needed for children, whose names are not known.
   */
  function splitByName(forbidden: Informer): boolean {
    const entries = [...watched.values()];
    if (entries.some(({ children }) => children.includes(forbidden))) return false;
    for (const entry of entries) if (entry.own === forbidden) entry.own = informerOf(entry.byName);
    return true;
  }

  function informerOf(collection: Collection, optional = false): Informer {
    const name = JSON.stringify(collection);
    const informer: Informer =
      informers.get(name) ??
      startInformer(runtime, collection, {
        onChange(object, { previous, deleted, initial }) {
          if (isKind(object, "Pod")) {
            if (
              !initial &&
              hasFailedWhole(object) &&
              !(previous && isKind(previous, "Pod") && hasFailedWhole(previous))
            )
              failedPods.set(parentOf(object), [
                ...(failedPods.get(parentOf(object)) ?? []),
                { at: clock.now(), pod: object },
              ]);
            if (deleted) history.forget(object);
            else history.observe(object, clock.now(), initial);
          } else if (isKind(object, "Node")) {
            (initial || nodes.initial.has(object.metadata.name) ? nodes.initial : nodes.late).set(
              object.metadata.name,
              object,
            );
            handlers.onChange(NODES);
          } else if (isKind(object, "ReplicaSet.apps") && !initial && !deleted)
            reportScaling(informer, object, previous);
          if (deleted && watched.get(keyOf(object))?.own === informer)
            gone.set(keyOf(object), [...(gone.get(keyOf(object)) ?? []), object]);
          for (const uid of [object.metadata.uid, parentOf(object), previous && parentOf(previous)])
            if (uid) handlers.onChange(uid);
        },
        onTrust: handlers.onChange,
        onError(error) {
          if (optional && hasCode(error, 403, 404)) informer.trustedFrom = 0;
          else if (hasCode(error, 403) && !collection.fieldSelector && splitByName(informer)) informers.delete(name);
          else handlers.onError(error);
        },
      });
    informers.set(name, informer);
    return informer;
  }

  function open(subjects: readonly WatchedObject[]): void {
    const ofKind = groupBy(subjects, ({ type }) => groupKindOf(type));
    const scopes = scopesFor(subjects.map(({ manifest }) => manifest).filter((body) => childTypesOf(body).length > 0));
    for (const { manifest, type } of subjects) {
      const { namespace, name, labels } = manifest.metadata;
      const set = labels?.[PART_OF];
      const byName = { type, namespace, fieldSelector: `metadata.name=${name}` };
      const isAlone = ofKind.get(groupKindOf(type))?.length === 1;
      const own = informerOf(isAlone ? byName : { type, namespace, labelSelector: set && `${PART_OF}=${set}` });
      const children = childTypesOf(manifest).map((child) =>
        informerOf({ type: child, namespace, labelSelector: scopes.get(manifest) }),
      );
      watched.set(keyOf(manifest), {
        own,
        byName,
        children: isKind(manifest, "DaemonSet.apps") ? [...children, informerOf({ type: TYPES.Node }, true)] : children,
      });
    }
  }

  return {
    async startWatching(subjects) {
      const fresh = subjects.filter(
        ({ manifest, settings }) => needsWatching(manifest, settings) && !watched.has(keyOf(manifest)),
      );
      for (const inNamespace of groupBy(fresh, ({ manifest }) => manifest.metadata.namespace).values())
        open(inNamespace);
      const entries = subjects.flatMap(({ manifest }) => watched.get(keyOf(manifest)) ?? []);
      await Promise.all(
        new Set(entries.flatMap(({ own, children }) => [own, ...children].map(({ listed }) => listed))),
      );
      // An informer that was forbidden has been replaced meanwhile.
      await Promise.all(entries.map(({ own }) => own.listed));
    },
    find(key, uid) {
      const present = watched.get(key)?.own.objects.get(uid);
      const object = present ?? gone.get(key)?.findLast(({ metadata }) => metadata.uid === uid);
      return object && { object, deleted: !present };
    },
    departed: (key) => gone.get(key) ?? [],
    related(key, writtenAt, onRead) {
      const under = (from: readonly Informer[], { metadata: { uid = "" } }: KubeObject): KubeObject[] => {
        onRead(uid);
        return from.flatMap(({ byParent }) => [...(byParent.get(uid)?.values() ?? [])]);
      };
      return {
        childrenOf(owner) {
          if (isKind(owner, "DaemonSet.apps")) onRead(NODES);
          return under(watched.get(key)?.children ?? [], owner);
        },
        eventsOf(object) {
          // The informer is opened by the first question, so a rollout with nothing to explain never needs it.
          const fieldSelector = isKind(object, "PersistentVolumeClaim")
            ? "involvedObject.kind=PersistentVolumeClaim"
            : "type=Warning";
          const informer = informerOf({ type: TYPES.Event, namespace: object.metadata.namespace, fieldSelector }, true);
          return onlyKind(under([informer], object), "Event").toSorted(
            (a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion),
          );
        },
        historyOf: (pod, container) => history.of(pod, container, writtenAt),
        failedPodsOf: ({ metadata }) =>
          (failedPods.get(metadata.uid) ?? []).flatMap(({ at, pod }) => (at >= (writtenAt ?? 0) ? [pod] : [])),
        nodes: nodes.initial,
        lateNodes: nodes.late,
      };
    },
    trustedFrom: () => Math.max(0, ...[...informers.values()].map((informer) => informer.trustedFrom)),
  };
}
