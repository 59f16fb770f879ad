// Reads Helm's hook annotations. As in Helm, their words may be in any letter case.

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
