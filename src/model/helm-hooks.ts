// Reads Helm's hook annotations. As in Helm, their words may be in any letter case.

import { isKind, isTask } from "./kinds.ts";
import type { Manifest } from "./object.ts";

export const HOOK = "helm.sh/hook";

/** What a hook runs before or after. */
export type HookOccasion = "install" | "upgrade" | "rollback" | "delete";

function wordsIn({ object }: Manifest, annotation: string): string[] {
  const value: unknown = object.metadata.annotations?.[annotation];
  return typeof value === "string" ? value.split(",").flatMap((word) => word.trim().toLowerCase() || []) : [];
}

export function hookEventsOf(manifest: Manifest): string[] {
  return wordsIn(manifest, HOOK).filter((event) => event !== "crd-install");
}

export function isHook(manifest: Manifest): boolean {
  return hookEventsOf(manifest).length > 0;
}

/** Whether it is a hook that runs before or after one of these. */
export function runsOn(manifest: Manifest, ...occasions: readonly HookOccasion[]): boolean {
  const events = hookEventsOf(manifest);
  return occasions.some((occasion) => events.includes(`pre-${occasion}`) || events.includes(`post-${occasion}`));
}

/** Whether it is a hook that no deploy runs: one for a test, a deletion or a rollback. */
export function isIdleHook(manifest: Manifest): boolean {
  return isHook(manifest) && !runsOn(manifest, "install", "upgrade");
}

export function hasDeletePolicy(manifest: Manifest, policy: "hook-succeeded" | "hook-failed"): boolean {
  return isHook(manifest) && wordsIn(manifest, "helm.sh/hook-delete-policy").includes(policy);
}

/** As in Helm, a weight that is not a whole number is 0. */
export function weightOf({ object }: Manifest): number {
  const value = object.metadata.annotations?.["helm.sh/hook-weight"] ?? "";
  return /^[-+]?\d+$/.test(value) ? Number(value) : 0;
}

/**
 * Whether an install hook made it to last, as with a password. Helm never prunes a hook, so a chart may render one only on
 * an install, or only while `lookup` does not find it.
 */
export function isMadeToLast(manifest: Manifest): boolean {
  if (!runsOn(manifest, "install") || isTask(manifest.object) || hasDeletePolicy(manifest, "hook-succeeded"))
    return false;
  return isKind(manifest.object, "Secret") || !runsOn(manifest, "upgrade");
}
