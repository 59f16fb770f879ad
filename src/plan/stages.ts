import { settingsOf, type Stage } from "../model/annotations.ts";
import { CRD, isCustom, isKind, isTask } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import type { RecordedManifest } from "../model/record.ts";

export const STAGES = ["definitions", "config", "before", "main", "after"] as const;

export const ROLES = ["Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io"];
export const BINDINGS = ["RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io"];

const CONFIG = [
  ...ROLES,
  ...BINDINGS,
  "ResourceQuota",
  "LimitRange",
  "NetworkPolicy.networking.k8s.io",
  "ServiceAccount",
  "ConfigMap",
  "Secret",
  "PersistentVolume",
  "PersistentVolumeClaim",
  "StorageClass.storage.k8s.io",
  "PriorityClass.scheduling.k8s.io",
  "RuntimeClass.node.k8s.io",
  "IngressClass.networking.k8s.io",
  "ResourceClaim.resource.k8s.io",
  "ResourceClaimTemplate.resource.k8s.io",
];

/** Custom resources that produce Secrets, and those that they draw on. */
const SECRET_SOURCES = [
  "ExternalSecret.external-secrets.io",
  "SecretStore.external-secrets.io",
  "ClusterSecretStore.external-secrets.io",
  "SealedSecret.bitnami.com",
  "Certificate.cert-manager.io",
  "Issuer.cert-manager.io",
  "ClusterIssuer.cert-manager.io",
  "SecretProviderClass.secrets-store.csi.x-k8s.io",
  "VaultStaticSecret.secrets.hashicorp.com",
  "VaultDynamicSecret.secrets.hashicorp.com",
];

export function isSecretSource(object: KubeObject): boolean {
  return isCustom(object) && isKind(object, ...SECRET_SOURCES);
}

export function stageOf({ object, stage }: RecordedManifest): Stage | "definitions" {
  const chosen = settingsOf(object).stage ?? stage;
  if (chosen) return chosen;
  if (isKind(object, "Namespace", CRD)) return "definitions";
  if (isKind(object, ...CONFIG) || isSecretSource(object)) return "config";
  return isKind(object, "Pod") && isTask(object) ? "before" : "main";
}

/** A claim may bind only on first use, and a Certificate may need the Ingress. */
export function isAwaitedWithMain(object: KubeObject): boolean {
  return isKind(object, "PersistentVolumeClaim", ...SECRET_SOURCES);
}

/** Custom resources that only configure routing, monitoring or scaling. */
const INERT =
  /^((Service|Pod)Monitor|Probe|PrometheusRule|\w+Route|VirtualService|DestinationRule|Middleware|\w+Policy|ScaledObject|VerticalPodAutoscaler|BackendConfig|FrontendConfig)$/;

/** Whether its operator could yet create a Secret, an account or a claim that a pod lacks. */
export function maySupply(object: KubeObject): boolean {
  return isCustom(object) && !INERT.test(object.kind);
}

export function mayCreatePods(object: KubeObject): boolean {
  return maySupply(object) && !isKind(object, ...SECRET_SOURCES);
}

/** The API server calls out to a Service for these. */
export function isApiHook(object: KubeObject): boolean {
  return isKind(
    object,
    "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
    "MutatingWebhookConfiguration.admissionregistration.k8s.io",
    "APIService.apiregistration.k8s.io",
  );
}
