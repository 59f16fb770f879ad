import type { Manifest } from "./object.ts";

// Reads Helm's hook annotation.
const HOOK = "helm.sh/hook";

export function hookEventsOf({ object }: Manifest): string[] {
  return (object.metadata.annotations?.[HOOK] ?? "")
    .split(",")
    .flatMap((event) => event.trim() || [])
    .filter((event) => event !== "crd-install");
}

const isDeployEvent = (event: string): boolean => /^(pre|post)-(install|upgrade)$/.test(event);

export function isHook(manifest: Manifest): boolean {
  return hookEventsOf(manifest).length > 0;
}

/** Whether it is a hook that no deploy runs: one for a test, a deletion or a rollback. */
export function isIdleHook(manifest: Manifest): boolean {
  return isHook(manifest) && !hookEventsOf(manifest).some(isDeployEvent);
}
