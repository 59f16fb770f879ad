// Tells from a field manager's name who is behind it.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { at } from "../util/data.ts";
import { setOf } from "./field-set.ts";

/** Argo CD, Flux, kapp, Terraform and Pulumi. */
const DEPLOY_TOOLS =
  /^(argocd(-application)?-controller|(kustomize|helm)-controller|kapp|Terraform|HashiCorp|terraform-provider-.+|pulumi(-resource)?-kubernetes(-.+)?)$/;

/** Whether the manager is another tool that deploys whole manifests, and that may still be running. */
export function isDeployTool(manager: string): boolean {
  return DEPLOY_TOOLS.test(manager);
}

/** Whether a deploy takes over all of the manager's fields without being told to. */
export function isPredecessor(manager: string, isApply: boolean): boolean {
  if (manager === "kubectl") return isApply;
  if (isDeployTool(manager)) return !isApply;
  return /^(kubectl-client-side-apply|kubectl-last-applied|helm|krane|tiderun)$/.test(manager);
}

/** Tools with which people edit live objects. */
export function isByHand(manager: string): boolean {
  return /^(kubectl(-.*)?|oc|k9s|before-first-apply)$/.test(manager);
}

export function isOurApply({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === MANAGER && operation === "Apply" && !subresource;
}

/** Whether a workload's count is the one that our last apply set, and not an autoscaler's, a person's or the default. */
export function hasAppliedReplicas({ metadata }: KubeObject): boolean {
  return (metadata.managedFields ?? []).some((entry) => isOurApply(entry) && at(setOf(entry), "f:spec", "f:replicas"));
}
