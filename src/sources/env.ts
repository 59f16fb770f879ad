// Removes repeated env names. `kubectl apply` accepts them and keeps the last, but server-side apply rejects them.
import type { Manifest } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import { locationOf } from "../model/problem.ts";
import { isFields, textAt } from "../util/data.ts";
import type { Report } from "./report.ts";

/** The longest value that a `$(NAME)` may expand to. Linux starts no process with a longer variable. */
const MAX_VALUE_LENGTH = 128 * 1024;

/**
 * Keeps the last entry of each name. Where `$(NAME)` meant an entry that goes, as in `PATH=$(PATH):/opt`, that entry's
 * value is written in. `stuck` has the names for which that cannot be done.
 */
function withoutRepeats(env: readonly unknown[]): { kept: unknown[]; repeated: Set<string>; stuck: Set<string> } {
  const lastIndexes = new Map(env.map((entry, index) => [textAt(entry, "name"), index]));
  const dropped = new Map<string, string | undefined>();
  const [repeated, stuck] = [new Set<string>(), new Set<string>()];
  const kept = env.filter((entry, index) => {
    if (!isFields(entry) || typeof entry.name !== "string") return true;
    if (dropped.size > 0 && typeof entry.value === "string") {
      let room = MAX_VALUE_LENGTH;
      entry.value = entry.value.replaceAll(/\$\$|\$\(([^()]*)\)/g, (reference, name: string | undefined) => {
        if (name === undefined || !dropped.has(name)) return reference;
        const value = dropped.get(name);
        room -= value?.length ?? 0;
        if (value !== undefined && room >= 0) return value;
        stuck.add(name);
        return reference;
      });
    }
    dropped.delete(entry.name);
    if (lastIndexes.get(entry.name) === index) return true;
    dropped.set(entry.name, entry.valueFrom ? undefined : (textAt(entry, "value") ?? ""));
    repeated.add(entry.name);
    return false;
  });
  return { kept, repeated, stuck };
}

export function dropRepeatedEnv(manifest: Manifest, report: Report): void {
  for (const container of containersOf(manifest.object)) {
    if (!Array.isArray(container.env)) continue;
    const { kept, repeated, stuck } = withoutRepeats(container.env);
    container.env = kept;
    for (const name of repeated) {
      const repeats = `Container ${textAt(container, "name")} repeats env ${name}`;
      if (stuck.has(name)) {
        const message = `${repeats}, and uses the earlier value through $(${name})`;
        const hint = "Only one entry of a name can be applied. Give the earlier one another name.";
        report.problems.push({ code: "invalid-manifest", ...locationOf(manifest), message, hint });
      } else {
        report.warnings.push({
          code: "repeated-env",
          ...locationOf(manifest),
          message: `${repeats}. The last value is used`,
        });
      }
    }
  }
}
