// Workloads under API versions that Kubernetes removed, brought to apps/v1 with the defaults that they had.
import { isKind } from "../model/kinds.ts";
import { type Manifest, nameOf } from "../model/object.ts";
import { podLabelsOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { at, type Fields, fieldsAt, isFields } from "../util/data.ts";
import type { Report } from "./report.ts";

const NO_LIMIT = 2 ** 31 - 1;
const ON_DELETE = { updateStrategy: { type: "OnDelete" } };

/** For each version and kind, the defaults of `spec` that differ from those of apps/v1. */
const OLD_DEFAULTS = new Map<string, Fields>([
  [
    "extensions/v1beta1 Deployment",
    {
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } },
      revisionHistoryLimit: NO_LIMIT,
      progressDeadlineSeconds: NO_LIMIT,
    },
  ],
  ["extensions/v1beta1 DaemonSet", ON_DELETE],
  ["extensions/v1beta1 ReplicaSet", {}],
  ["apps/v1beta1 Deployment", { revisionHistoryLimit: 2 }],
  ["apps/v1beta1 StatefulSet", ON_DELETE],
  ["apps/v1beta2 Deployment", {}],
  ["apps/v1beta2 DaemonSet", {}],
  ["apps/v1beta2 ReplicaSet", {}],
  ["apps/v1beta2 StatefulSet", {}],
]);

function fillIn(target: Fields, defaults: Fields): void {
  for (const [key, value] of Object.entries(defaults)) {
    if (key === "rollingUpdate" && target.type !== "RollingUpdate") continue;
    const written = (target[key] ??= isFields(value) ? {} : value);
    if (isFields(written) && isFields(value)) fillIn(written, value);
  }
}

/** Upgrades a workload under a removed API version to apps/v1, in place. */
export function upgradeVersion(manifest: Manifest, report: Report): void {
  const { object } = manifest;
  const { apiVersion } = object;
  const defaults = OLD_DEFAULTS.get(`${apiVersion} ${object.kind}`);
  if (!defaults) return;
  object.apiVersion = "apps/v1";
  const spec = fieldsAt(object, "spec");
  const labels = podLabelsOf(object);
  if (apiVersion !== "apps/v1beta2" && Object.keys(labels).length > 0) {
    if (spec.selector === undefined) {
      spec.selector = { matchLabels: { ...labels } };
      manifest.defaultedSelector = true;
    }
    const metadata = fieldsAt(object, "metadata");
    if (Object.keys(metadata.labels ?? {}).length === 0) metadata.labels = { ...labels };
  }
  fillIn(spec, defaults);
  delete spec.templateGeneration;
  report.warnings.push({
    code: "old-api-version",
    ...locationOf(manifest),
    message: `${apiVersion} was removed from Kubernetes, so this is read as apps/v1 with its old defaults`,
    hint: "`tiderun render` prints the manifest to put in its place.",
  });
}

/**
 * Refuses a Deployment that asks for a rollback. The controller still obeys the annotation, and would replace the
 * template that was just applied.
 */
export function checkRollbackRequests(manifest: Manifest): Problem[] {
  const { object } = manifest;
  if (!isKind(object, "Deployment.apps")) return [];
  const requests = [
    ["spec.rollbackTo", at(object, "spec", "rollbackTo")],
    [
      "The annotation deprecated.deployment.rollback.to",
      at(object.metadata, "annotations", "deprecated.deployment.rollback.to"),
    ],
  ] as const;
  return requests
    .filter(([, value]) => value !== undefined)
    .map(([what]) => ({
      code: "invalid-manifest",
      ...locationOf(manifest),
      message: `${what} asks for a rollback, which would undo this very manifest`,
      hint: `Remove it. To go back, run \`tiderun rollout undo ${nameOf(manifest.object)}\`.`,
    }));
}
