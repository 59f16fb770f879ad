// Gives the hooks in the output of `helm template` their place among the stages.
import { hookEventsOf, isHook, isIdleHook } from "../model/helm-hooks.ts";
import { nameOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { RecordedManifest } from "../model/record.ts";
import { stageOf } from "./stages.ts";

export function withoutIdleHooks<T extends RecordedManifest>(
  manifests: readonly T[],
): { manifests: T[]; warnings: Problem[] } {
  const idle = new Set(manifests.filter(isIdleHook));
  const names = [...idle].map((manifest) => `${nameOf(manifest.object)} (${hookEventsOf(manifest).join(", ")})`);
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

/** Gives each hook its stage. As in Helm they run one at a time, by weight and then by name; accounts and config keep their earlier stage. */
export function placeHooks<T extends RecordedManifest>(manifests: readonly T[], isInstall: (hook: T) => boolean): T[] {
  const weightOf = ({ object }: T): number =>
    Number.parseInt(object.metadata.annotations?.["helm.sh/hook-weight"] ?? "") || 0;
  const order = manifests
    .filter(isHook)
    .toSorted((a, b) => weightOf(a) - weightOf(b) || a.object.metadata.name.localeCompare(b.object.metadata.name));
  return manifests.map((manifest) => {
    if (!isHook(manifest)) return manifest;
    const installing = isInstall(manifest);
    const events = hookEventsOf(manifest).filter((event) => event.endsWith(installing ? "-install" : "-upgrade"));
    // A hook that does not run stays in the release, since what an install made, such as a password, must not be pruned by the next deploy.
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
