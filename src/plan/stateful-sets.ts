// A StatefulSet's claims and pods: which they are, and what a change to the set would do to them.

import { type KubeObject } from "../model/object.ts";
import { podLabelsOf } from "../model/pod-template.ts";
import { parseQuantity } from "../model/quantity.ts";
import { matches, selectorOf } from "../model/selector.ts";
import { at, type Fields, itemsAt, numberAt, textAt } from "../util/data.ts";

export const CLAIM_SIZE = ["spec", "resources", "requests", "storage"];

export function claimTemplatesOf(set: KubeObject): Fields[] {
  return itemsAt(set, "spec", "volumeClaimTemplates");
}

function claimPrefixOf(set: KubeObject, template: Fields): string {
  return `${textAt(template, "metadata", "name")}-${set.metadata.name}-`;
}

/** The number at the end of a name that is made of this prefix and a number. */
function ordinalIn(name: string, prefix: string): number | undefined {
  const rest = name.slice(prefix.length);
  return name.startsWith(prefix) && /^(0|[1-9]\d*)$/.test(rest) ? Number(rest) : undefined;
}

function ordinalsOf(set: KubeObject, count = numberAt(set, "spec", "replicas") ?? 1): { start: number; end: number } {
  const start = numberAt(set, "spec", "ordinals", "start") ?? 0;
  return { start, end: start + count };
}

function hasOrdinal(set: KubeObject, ordinal: number): boolean {
  const { start, end } = ordinalsOf(set);
  return ordinal >= start && ordinal < end;
}

/** A claim beyond the set's present size counts only with the labels that the controller gives its claims. */
function isMadeFrom(claim: KubeObject, set: KubeObject, template: Fields): boolean {
  const { name, namespace, labels } = claim.metadata;
  const ordinal = ordinalIn(name, claimPrefixOf(set, template));
  if (ordinal === undefined || namespace !== set.metadata.namespace) return false;
  return hasOrdinal(set, ordinal) || matches(selectorOf(set), labels);
}

export function isClaimOf(claim: KubeObject, set: KubeObject): boolean {
  return claimTemplatesOf(set).some((template) => isMadeFrom(claim, set, template));
}

function deletesOnScaleDown(set: KubeObject): boolean {
  return textAt(set, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") === "Delete";
}

/** The names of the claims that the controller deletes when the live set becomes `next`. */
export function claimsLostBy(live: KubeObject, next: KubeObject): string[] {
  if (!deletesOnScaleDown(next)) return [];
  // The pods of a scale-down that is under way lose their claims too, if the policy changes before they are gone.
  const leaving = deletesOnScaleDown(live) ? 0 : (numberAt(live, "status", "replicas") ?? 0);
  const { start, end } = ordinalsOf(live, Math.max(leaving, numberAt(live, "spec", "replicas") ?? 1));
  return Array.from({ length: end - start }, (_, index) => start + index)
    .filter((ordinal) => !hasOrdinal(next, ordinal))
    .flatMap((ordinal) => claimTemplatesOf(next).map((template) => claimPrefixOf(next, template) + ordinal));
}

function sizeOf(claim: unknown): number {
  return parseQuantity(String(at(claim, ...CLAIM_SIZE)));
}

/** The claim templates of `next` that ask for more than the live set's of the same name. */
export function enlargedTemplatesOf(live: KubeObject, next: KubeObject): Fields[] {
  return claimTemplatesOf(next).filter((template) =>
    claimTemplatesOf(live).some(
      (old) => claimPrefixOf(live, old) === claimPrefixOf(live, template) && sizeOf(template) > sizeOf(old),
    ),
  );
}

export type Growth = { claim: KubeObject; size: string };

/** The live set's claims that are smaller than an enlarged template. */
export function growthsOf(live: KubeObject, next: KubeObject, claims: readonly KubeObject[]): Growth[] {
  return enlargedTemplatesOf(live, next).flatMap((template) =>
    claims
      .filter((claim) => isMadeFrom(claim, live, template) && sizeOf(claim) < sizeOf(template))
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map((claim) => ({ claim, size: String(at(template, ...CLAIM_SIZE)) })),
  );
}

/** Whether the object is one of the set's pods or revisions. A pod that the set has let go of is known by its name. */
export function isKeptFrom({ metadata }: KubeObject, set: KubeObject): boolean {
  const controller = metadata.ownerReferences?.find((owner) => owner.controller);
  if (controller) return controller.uid === set.metadata.uid;
  return (
    ordinalIn(metadata.labels?.["statefulset.kubernetes.io/pod-name"] ?? "", `${set.metadata.name}-`) !== undefined
  );
}

/** The merge patch of labels after which the selector of `next` matches. It is empty when that is so already. */
export function labelsToMatch(next: KubeObject, labels: Fields | undefined): Fields {
  const unmet = (selectorOf(next) ?? []).filter((requirement) => !matches([requirement], labels));
  return Object.fromEntries(unmet.map(({ key }) => [key, at(podLabelsOf(next), key) ?? null]));
}
