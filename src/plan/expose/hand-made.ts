import { EXPOSE, GENERATED_FOR } from "../../model/expose-annotations.ts";
import { PART_OF } from "../../model/marks.ts";
import type { KubeObject, Manifest } from "../../model/object.ts";
import { locationOf, type Problem } from "../../model/problem.ts";

/** Refuses a generated object that would overwrite one which someone made by hand. */
export function handMadeProblems(made: Manifest, { metadata }: KubeObject): Problem[] {
  const workload = made.object.metadata.annotations?.[GENERATED_FOR];
  if (!workload || metadata.labels?.[PART_OF] !== undefined || metadata.annotations?.[GENERATED_FOR]) return [];
  const message = `it exists already, and ${EXPOSE} on ${workload} would overwrite it`;
  const hint = "Remove the annotation, or let the generated object take its place with --adopt.";
  return [{ code: "expose-conflict", ...locationOf(made), message, hint }];
}
