// Gives the hooks in the output of `helm template` their place among the stages.
import { nameOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { RecordedManifest, StoredRevision } from "../model/record.ts";
import { stageOf } from "./stages.ts";

const HOOK = "helm.sh/hook";

function eventsOf({ object }: RecordedManifest): string[] {
  return (object.metadata.annotations?.[HOOK] ?? "")
    .split(",")
    .flatMap((event) => event.trim() || [])
    .filter((event) => event !== "crd-install");
}

const isDeployEvent = (event: string): boolean => /^(pre|post)-(install|upgrade)$/.test(event);

export function isHook(manifest: RecordedManifest): boolean {
  return eventsOf(manifest).length > 0;
}

/** One for a test, a deletion or a rollback. */
export function isIdleHook(manifest: RecordedManifest): boolean {
  return isHook(manifest) && !eventsOf(manifest).some(isDeployEvent);
}

export function withoutIdleHooks<T extends RecordedManifest>(
  manifests: readonly T[],
): { manifests: T[]; warnings: Problem[] } {
  const idle = new Set(manifests.filter(isIdleHook));
  const names = [...idle].map((manifest) => `${nameOf(manifest.object)} (${eventsOf(manifest).join(", ")})`);
  return {
    manifests: manifests.filter((manifest) => !idle.has(manifest)),
    warnings:
      idle.size > 0
        ? [
            {
              code: "ignored-input",
              message: `these Helm hooks are not part of a deploy, and are left out: ${names.join(", ")}`,
            },
          ]
        : [],
  };
}

/** A first deploy that failed has installed nothing, so the next is a first deploy too. */
export function isInstall(revisions: readonly StoredRevision[]): boolean {
  return !revisions.some(({ outcome, good }) => good || outcome === "succeeded" || outcome === "found");
}

/** As in Helm, hooks run one at a time, by weight and then by name. Accounts and config keep their earlier stage. */
export function placeHooks<T extends RecordedManifest>(manifests: readonly T[], installing: boolean): T[] {
  const weightOf = ({ object }: T): number =>
    Number.parseInt(object.metadata.annotations?.["helm.sh/hook-weight"] ?? "") || 0;
  const order = manifests
    .filter(isHook)
    .toSorted((a, b) => weightOf(a) - weightOf(b) || a.object.metadata.name.localeCompare(b.object.metadata.name));
  return manifests.map((manifest) => {
    if (!isHook(manifest)) return manifest;
    const events = eventsOf(manifest).filter((event) => event.endsWith(installing ? "-install" : "-upgrade"));
    // It stays in the release, since what an install made, such as a password, must not be pruned by the next deploy.
    if (events.length === 0)
      return {
        ...manifest,
        dormant: installing
          ? "this Helm hook does not run on a first deploy"
          : "this Helm hook runs only on a first deploy",
      };
    if (["definitions", "config"].includes(stageOf(manifest))) return manifest;
    return {
      ...manifest,
      stage: events.some((event) => event.startsWith("pre-")) ? "before" : "after",
      weight: order.indexOf(manifest) + 1,
    };
  });
}
