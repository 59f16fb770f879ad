// The Services and Ingresses that the expose annotations ask for.
import { settingsOf } from "../../model/annotations.ts";
import { EXPOSE, GENERATED_FOR, isExposable } from "../../model/expose-annotations.ts";
import { idOf, keyOf, type Manifest, nameOf, withAnnotations } from "../../model/object.ts";
import { locationOf, type Problem, Refusal } from "../../model/problem.ts";
import type { Findings } from "../strategy.ts";
import { exposeObject } from "./objects.ts";

function generatedFor(manifest: Manifest, { problems, warnings }: Findings): Manifest[] {
  const { object, source } = manifest;
  if (!isExposable(object)) return [];
  const { expose, exposeType: type, exposeHost: host, stage } = settingsOf(object);
  if ((type ?? host) && object.metadata.annotations?.[EXPOSE] === undefined) {
    const message = `${EXPOSE}-${host ? "host" : "type"} has no effect without ${EXPOSE}`;
    warnings.push({ code: "ignored-annotation", ...locationOf(manifest), message, hint: `Add ${EXPOSE}: "true".` });
  }
  if (!expose) return [];
  // Generated objects share their workload's stage. A database that starts early, for a migration, must be reachable
  // then too.
  const marks = { [GENERATED_FOR]: nameOf(object), ...(stage && { "tiderun.dev/stage": stage }) };
  try {
    const { objects } = exposeObject(object, { ...expose, type, host });
    return objects.map((made) => ({ object: withAnnotations(made, marks), source }));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    for (const problem of error.problems)
      problems.push({ ...problem, ...locationOf(manifest), message: `${EXPOSE}: ${problem.message}` });
    return [];
  }
}

function conflict(made: Manifest, other: Manifest): Problem {
  const workload = made.object.metadata.annotations?.[GENERATED_FOR];
  return {
    code: "expose-conflict",
    ...locationOf(other),
    message: `${EXPOSE} on ${workload}${made.source ? ` (${made.source})` : ""} generates an object of this name too`,
    hint: "Remove the annotation, or remove or rename this object.",
  };
}

/** Adds the generated objects, each after its workload. One replaces its own copy from an earlier `render`. */
export function withExposed(manifests: readonly Manifest[], namespace?: string): Findings & { manifests: Manifest[] } {
  const findings: Findings = { problems: [], warnings: [] };
  const keyFor = ({ object }: Manifest): string => keyOf({ namespace, ...idOf(object) });
  const markOf = ({ object }: Manifest): string | undefined => object.metadata.annotations?.[GENERATED_FOR];
  const taken = new Map(manifests.map((manifest) => [keyFor(manifest), manifest]));
  const copies = new Set<Manifest>();
  const all = [];
  for (const manifest of manifests) {
    all.push(manifest);
    for (const made of generatedFor(manifest, findings)) {
      const other = taken.get(keyFor(made));
      if (other && markOf(other) !== markOf(made)) {
        findings.problems.push(conflict(made, other));
        continue;
      }
      if (other) copies.add(other);
      taken.set(keyFor(made), made);
      all.push(made);
    }
  }
  return { ...findings, manifests: all.filter((manifest) => !copies.has(manifest)) };
}
