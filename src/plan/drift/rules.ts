// Which differences from a recorded manifest are drift, and which are the cluster at work.
import { isKind, isWorkload } from "../../model/kinds.ts";
import {
  EDIT_MANAGER,
  HANDOVER_MANAGER,
  MANAGER,
  OWN_ANNOTATIONS,
  TRAFFIC_MANAGER,
  VERSION_OF,
} from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { RESTARTED_AT } from "../../model/pod-template.ts";
import { fieldsAt } from "../../util/data.ts";
import { hasAutoscaledCount } from "../autoscalers.ts";
import { isByHand, isDeployTool, isPredecessor } from "../managers.ts";
import type { Difference } from "./fields.ts";

export type DriftContext = {
  manifest: KubeObject;
  live: KubeObject;
  /** A deploy has not finished, so tiderun may have moved traffic away from what the manifests say. */
  isUnderWay: boolean;
  /** The manifest may not have been applied yet, as with a Service during a hold. Only others' writes then count. */
  isInDoubt: boolean;
  /** One of the release's autoscalers names it. */
  isAutoscaled: boolean;
};

/** Dashboards and scripts, by the names that their HTTP clients give. */
const CLIENTS = /^(Mozilla|Lens|node(-fetch)?|dashboard|headlamp|curl|OpenAPI-Generator|python-requests)$/i;

/** The commands that make a whole object. They own its defaults too. */
const CREATORS = /^(kubectl-(create|expose|run)|before-first-apply)$/;

/** Whether the manager is a person or a deploy tool. What any other adds is taken to be injected. */
function isEditor(manager: string): boolean {
  if (CREATORS.test(manager)) return false;
  const isOurs = manager === MANAGER || manager === EDIT_MANAGER;
  return isOurs || isByHand(manager) || CLIENTS.test(manager) || isDeployTool(manager) || isPredecessor(manager, false);
}

/** Whether someone's write to an object could be drift even though a deploy has since left it in place. */
export function mayHaveAdditions(live: KubeObject): boolean {
  return (live.metadata.managedFields ?? []).some(
    ({ manager = "", subresource }) =>
      !subresource && manager !== MANAGER && (isEditor(manager) || isKind(live, "ConfigMap", "Secret")),
  );
}

function isSteering({ path, owner }: Difference, { live, isUnderWay }: DriftContext): boolean {
  if (owner?.manager === TRAFFIC_MANAGER) return true;
  // A canary is applied with only the pods for its step.
  if (isUnderWay && owner?.manager === MANAGER && path[1] === "f:replicas" && live.metadata.annotations?.[VERSION_OF])
    return true;
  if (!isUnderWay || (isWorkload(live) && path[1] !== "f:replicas")) return false;
  // Nobody owns what an edit has removed.
  const managers = owner ? [owner] : (live.metadata.managedFields ?? []);
  return managers.some(({ manager }) => manager === EDIT_MANAGER || manager === TRAFFIC_MANAGER);
}

/** A count is drift only where the manifest sets one, and someone other than an autoscaler or a deploy has changed it. */
function isCountDrift({ change, owner }: Difference, { live, isAutoscaled }: DriftContext): boolean {
  return change === "changed" && !isAutoscaled && !hasAutoscaledCount(live) && owner?.manager !== HANDOVER_MANAGER;
}

function isAdditionDrift({ path, owner }: Difference, { manifest }: DriftContext): boolean {
  const [top = "", key = ""] = [path[0], path.at(-1)?.slice(2)];
  const { manager = "" } = owner ?? {};
  if (key === RESTARTED_AT || OWN_ANNOTATIONS.includes(key)) return false;
  if (!isKind(manifest, "ConfigMap", "Secret") || !/^f:(data|binaryData)$/.test(top)) return isEditor(manager);
  // One with no keys of its own is there for a controller to fill.
  const hasKeys = Object.keys({ ...fieldsAt(manifest, "data"), ...fieldsAt(manifest, "binaryData") }).length > 0;
  return isEditor(manager) || (hasKeys && manager !== "kube-controller-manager");
}

export function isDrift(difference: Difference, context: DriftContext): boolean {
  if (isSteering(difference, context)) return false;
  if (context.isInDoubt && (!difference.owner || difference.owner.manager === MANAGER)) return false;
  if (difference.path.join() === "f:spec,f:replicas") return isCountDrift(difference, context);
  return difference.change !== "added" || isAdditionDrift(difference, context);
}
