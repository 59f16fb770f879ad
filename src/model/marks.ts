// What tiderun writes on objects. These names are stored in clusters, so they never change.
import { createHash } from "node:crypto";
import { memoised } from "../util/data.ts";
import type { KubeObject } from "./object.ts";

/** The field manager of every apply. */
export const MANAGER = "tiderun";
/** The field manager of workload commands and pauses, which the next deploy overrides. */
export const EDIT_MANAGER = "tiderun-edit";
/** The field manager of a Deployment's `rollout pause`, which a deploy respects. */
export const PAUSE_MANAGER = "tiderun-pause";
/** Owns `replicas` from when tiderun stops setting it until an autoscaler first does. */
export const HANDOVER_MANAGER = "tiderun-handover";

/** The field manager that marks which version has the traffic. */
export const TRAFFIC_MANAGER = "tiderun-traffic";

export const PART_OF = "applyset.kubernetes.io/part-of";
/** On every object of a release: `namespace/name`, since the label above cannot be read back. */
export const RELEASE_MARK = "tiderun.dev/release";
/** A label on the Secrets of a release's record: `head` or `contents`. */
export const RECORD_LABEL = "tiderun.dev/record";
/** A label on the Secrets of a release's record: the name of the release. */
export const RELEASE_LABEL = "tiderun.dev/release";
/** On the head of a frozen release's record: who froze it, when and why, as JSON. */
export const FREEZE = "tiderun.dev/freeze";
/** On a Namespace that `--create-namespace` made: the name of the release. */
export const CREATED_FOR = "tiderun.dev/created-for";
/** On a pod template: changes with the ConfigMaps and Secrets that the pods use. */
export const CONFIG_MARK = "tiderun.dev/config";
/** On a task: which run it is. */
export const RUN_MARK = "tiderun.dev/run";
/** On a paused StatefulSet or DaemonSet: the update strategy to restore. */
export const PAUSED_STRATEGY = "tiderun.dev/paused-strategy";
/** A label on a ReplicaSet or ControllerRevision whose rollout failed. Its value is the problem's code. */
export const FAILED_MARK = "tiderun.dev/failed";

/** A label on one version of a blue-green or canary Deployment, on its pods, and in the selectors that reach them. */
export const VERSION = "tiderun.dev/version";
/** On such a Deployment and on its copies of config and of Services: the name in the manifests. */
export const VERSION_OF = "tiderun.dev/version-of";
/** On such a Deployment: `true` while it has the traffic, and then `draining`. */
export const ACTIVE = "tiderun.dev/active";
/** On a canary, while its steps last: how far it has got, as JSON. */
export const CANARY_MARK = "tiderun.dev/canary";
/** On a preview Service, and on a version's own: its Deployment's name in the manifests. */
export const PREVIEW_OF = "tiderun.dev/preview-of";

/** The field manager of the controller's own notes, which a deploy leaves alone. */
export const CONTROLLER_MANAGER = "tiderun-controller";
/** On a workload that the controller looks after: what it has seen and done. */
export const CONTROLLER_STATE = "tiderun.dev/controller-state";
/** On a Deployment: how far `rolling-update` got, and what it would roll back to. */
export const ROLLING_UPDATE = "tiderun.dev/rolling-update";

/** Annotations that tiderun writes by itself. They are allowed in manifests that were saved from a cluster. */
export const OWN_ANNOTATIONS: readonly string[] = [
  RELEASE_MARK,
  CREATED_FOR,
  CONFIG_MARK,
  RUN_MARK,
  PAUSED_STRATEGY,
  VERSION_OF,
  ACTIVE,
  CANARY_MARK,
  PREVIEW_OF,
  CONTROLLER_STATE,
  ROLLING_UPDATE,
];

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export type ReleaseId = { name: string; namespace: string };

/** The release that wrote an object, as `namespace/name`. */
export function releaseMarkOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[RELEASE_MARK];
}

/** The name of both the release's head record, which is its ApplySet parent, and its lock. */
export function headNameOf(release: string): string {
  return `tiderun.${release}`;
}

export const applySetIdOf = memoised(({ name, namespace }: ReleaseId): string => {
  const digest = createHash("sha256")
    .update(`${headNameOf(name)}.${namespace}.Secret.`)
    .digest("base64url");
  return `applyset-${digest}-v1`;
});

/** Whether the live object carries the label of another release, or of another tool's ApplySet. */
export function isOwnedElsewhere(live: KubeObject | undefined, release: ReleaseId | undefined): boolean {
  const owner = live?.metadata.labels?.[PART_OF];
  return owner !== undefined && owner !== (release && applySetIdOf(release));
}
