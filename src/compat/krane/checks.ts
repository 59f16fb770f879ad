// What krane refuses before it writes, beyond what every deploy does.
import { isCustom, isKind, isTask } from "../../model/kinds.ts";
import { idOf, keyOf, type KubeObject, type Manifest } from "../../model/object.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import { checkRolloutConditions, ROLLOUT_CONDITIONS } from "../../model/rollout-conditions.ts";
import { formatSelector, matches, selectorFromLabels } from "../../model/selector.ts";
import type { Desired, Live } from "../../plan/types.ts";
import { fieldsAt } from "../../util/data.ts";

export type Labels = Readonly<Record<string, string>>;

/** The live CRD of each custom resource, by the resource's key. */
export type Definitions = ReadonlyMap<string, KubeObject>;

export function selectorText(labels: Labels): string {
  return formatSelector(selectorFromLabels(labels));
}

export function hasLabels({ object }: Manifest, labels: Labels): boolean {
  return matches(selectorFromLabels(labels), fieldsAt(object, "metadata", "labels"));
}

export function selectorProblems(manifests: readonly Manifest[], selector: Labels): Problem[] {
  return manifests
    .filter((manifest) => !hasLabels(manifest, selector))
    .map((manifest) => ({
      code: "selector-mismatch",
      ...locationOf(manifest),
      message: `its labels do not include ${selectorText(selector)}`,
      hint: "Add them, or leave such objects out with --selector-as-filter.",
    }));
}

/** `namespace` is absent for global-deploy. */
export function scopeProblems(desired: readonly Desired[], namespace: string | undefined): Problem[] {
  return desired.flatMap((one): Problem[] => {
    const own = one.object.metadata.namespace;
    // krane takes every custom resource for a namespaced one, and so deploys it.
    if (own === namespace || (own === undefined && isCustom(one.object))) return [];
    const wrong = (message: string, hint: string): Problem[] => [
      { code: "wrong-scope", ...locationOf(one), message, hint },
    ];
    if (own === undefined) return wrong("it is cluster-scoped", "Deploy it with global-deploy.");
    if (namespace === undefined) return wrong("it is namespaced", "Deploy it with deploy.");
    return wrong(`its namespace is ${own}, and this deploy is to ${namespace}`, "Remove metadata.namespace.");
  });
}

/** Keeps the last description of each object, which is the one that krane leaves in force. */
export function withoutDuplicates<T extends Manifest>(
  manifests: readonly T[],
  namespace: string,
): { manifests: T[]; warnings: Problem[] } {
  const keyFor = ({ object }: T): unknown => (object.metadata.name ? keyOf({ namespace, ...idOf(object) }) : object);
  const last = new Map(manifests.map((manifest) => [keyFor(manifest), manifest]));
  const warnings = manifests.flatMap((manifest): Problem[] => {
    const used = last.get(keyFor(manifest));
    const message = `it is described again at ${used?.source}, and only that is deployed`;
    return used === manifest ? [] : [{ code: "duplicate-object", ...locationOf(manifest), message }];
  });
  return { manifests: [...last.values()], warnings };
}

const UNVALIDATED =
  /^(kubernetes-deploy\.shopify\.io\/|krane\.shopify\.io\/(skip-endpoint-validation|predeployed|instance-timeout):)/;

/** Whether the problem is a bad annotation value that krane reads as absent. */
export function isIgnoredByKrane({ code, object = "", message }: Problem): boolean {
  const isOtherRollout = message.startsWith("krane.shopify.io/required-rollout:") && !object.startsWith("Deployment/");
  return code === "invalid-annotation" && (isOtherRollout || UNVALIDATED.test(message));
}

export function releaseOnlyProblems(desired: readonly Desired[]): Problem[] {
  return desired
    .filter(({ settings }) => settings.strategy !== undefined)
    .map((one) => ({
      code: "invalid-annotation",
      ...locationOf(one),
      message: "tiderun.dev/strategy needs a release, and a krane deploy keeps none",
      hint: "Use tiderun deploy, or remove the annotation.",
    }));
}

/** With no record to keep a generated value in, each deploy would change it under whatever uses it. */
export function generatedProblems(generated: Readonly<Record<string, string>>): Problem[] {
  return Object.keys(generated).map((name) => ({
    code: "invalid-manifest",
    message: `the Template parameter ${name} is generated, and a krane deploy has no record to keep its value in`,
    hint: "Give the parameter a value, or use tiderun deploy.",
  }));
}

export function liveProblems(desired: readonly Desired[], live: Live, definitions: Definitions): Problem[] {
  return desired.flatMap((one): Problem[] => {
    const { key, object, settings } = one;
    if (isKind(object, "Pod") && isTask(object) && live.has(key) && settings.deployMethod !== "replace-force") {
      const message = "a Pod of this name exists already, and a bare Pod runs only once";
      const hint = "Name it anew for each deploy, with generateName or deployment_id.";
      return [{ code: "pod-exists", ...locationOf(one), message, hint }];
    }
    const crd = definitions.get(key)?.metadata;
    const conditions = crd?.annotations?.[ROLLOUT_CONDITIONS];
    const fault = conditions === undefined ? undefined : checkRolloutConditions(conditions);
    const message = `${ROLLOUT_CONDITIONS} on its CRD, ${crd?.name}, is not valid: ${fault}`;
    return fault ? [{ code: "invalid-annotation", ...locationOf(one), message }] : [];
  });
}
