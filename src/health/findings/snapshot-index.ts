// Live objects at one moment, indexed for the questions that findings ask.
import type { HealthRule } from "../../model/judging.ts";
import { isKind, isWorkload, onlyKind, type Pod } from "../../model/kinds.ts";
import { controllerUidOf, keyOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { indexByPodLabels } from "../../model/selector.ts";
import type { Finding } from "../../model/status-report.ts";
import { groupBy, numberAt, textAt } from "../../util/data.ts";
import { isLeaving } from "../pod.ts";
import type { Cause, HealthContext } from "../types.ts";

/** A finding before it is tied to its object. */
export type Diagnosis = Cause & Pick<Finding, "severity">;

export type ClusterSnapshot = {
  now: number;
  objects: readonly KubeObject[];
  /** Whether every object of this kind in the namespace is among them. Nothing else can be called missing. */
  isListed: (kind: string, namespace: string | undefined) => boolean;
  definitionOf?: (custom: KubeObject) => HealthContext["definition"];
  /** The health rules of the release that an object belongs to. */
  rulesOf?: (object: KubeObject) => readonly HealthRule[] | undefined;
};

export type SnapshotIndex = ClusterSnapshot & {
  find: (id: ObjectId | string) => KubeObject | undefined;
  childrenOf: (owner: KubeObject) => KubeObject[];
  eventsAbout: (object: KubeObject) => KubeObject[];
  /** The top-level owners of pods: the workloads, Jobs and bare pods that no other of those controls. */
  podOwners: KubeObject[];
  /** All the pods under a top-level owner. For a bare Pod, that is itself. */
  podsUnder: (podOwner: KubeObject) => Pod[];
  /** The owners' templates and the live pods that a Service or a budget selects. */
  selectedBy: (selecting: KubeObject) => KubeObject[];
  podOwnerOf: (object: KubeObject) => KubeObject;
};

export function runsPods(object: KubeObject): boolean {
  return isWorkload(object) || isKind(object, "Job.batch", "CronJob.batch", "Pod");
}

export function indexSnapshot(snapshot: ClusterSnapshot): SnapshotIndex {
  const events = onlyKind(snapshot.objects, "Event").toSorted(
    (a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion),
  );
  const eventsByUid = groupBy(events, (event) => textAt(event, "involvedObject", "uid"));
  const objects = snapshot.objects.filter((object) => !isKind(object, "Event"));
  const byKey = new Map(objects.map((object) => [keyOf(object), object]));
  const byController = groupBy(objects, controllerUidOf);
  const running = objects.filter(runsPods);
  const byUid = new Map(running.map((object) => [object.metadata.uid ?? keyOf(object), object]));

  const controllerOf = (object: KubeObject): KubeObject | undefined => byUid.get(controllerUidOf(object) ?? "");
  // Follows at most two owner references, as from Pod to ReplicaSet to Deployment. Anyone may write them, so they may
  // form a cycle.
  const podOwnerOf = (object: KubeObject): KubeObject => {
    const parent = controllerOf(object) ?? object;
    return controllerOf(parent) ?? parent;
  };
  // Empty ReplicaSets with an owner are left out, such as the old revisions of a controller that we do not list.
  const isEmptyOwnedReplicaSet = (object: KubeObject): boolean =>
    isKind(object, "ReplicaSet.apps") &&
    controllerUidOf(object) !== undefined &&
    numberAt(object, "spec", "replicas") === 0;
  const podOwners = running.filter((object) => !controllerOf(object) && !isEmptyOwnedReplicaSet(object));
  const pods = onlyKind(running, "Pod");
  const podsByOwner = groupBy(pods, podOwnerOf);

  return {
    ...snapshot,
    objects,
    podOwners,
    podOwnerOf,
    find: (id) => byKey.get(typeof id === "string" ? id : keyOf(id)),
    childrenOf: ({ metadata: { uid = "" } }) => byController.get(uid) ?? [],
    eventsAbout: ({ metadata: { uid = "" } }) => eventsByUid.get(uid) ?? [],
    podsUnder: (podOwner) => podsByOwner.get(podOwner) ?? [],
    selectedBy: indexByPodLabels([
      ...podOwners.filter((podOwner) => !isKind(podOwner, "Pod")),
      ...pods.filter((pod) => !isLeaving(pod)),
    ]),
  };
}
