// Sets our annotations on objects whose manifests are not the user's to edit.
import { ANNOTATIONS } from "../model/annotations.ts";
import { KIND_SHAPES } from "../model/judging-shape.ts";
import { idOf, type Manifest, matchText } from "../model/object.ts";
import { type Problem, refuseMistakes } from "../model/problem.ts";
import { mappingShape, type Mistake, mistakeAt, mistakesIn, type Shape, textShape } from "../util/shape.ts";
import type { Override } from "./options.ts";

const MATCH = mappingShape(
  { ...KIND_SHAPES, name: textShape("The object's name."), namespace: textShape("The object's namespace.") },
  { description: "The objects to annotate. They must fit every key that is given.", minProperties: 1 },
);

const VALUES = Object.entries(ANNOTATIONS).map(([key, { valid }]): [string, Shape] => [
  key,
  { type: "string", description: `Valid values: ${valid}.` },
]);

export const OVERRIDES_SHAPE: Shape = {
  type: "array",
  description: "Annotations for objects whose manifests are not yours to edit. A later override wins.",
  items: mappingShape(
    {
      match: MATCH,
      annotations: mappingShape(Object.fromEntries(VALUES), {
        description: "tiderun's annotations.",
        minProperties: 1,
      }),
    },
    { required: ["match", "annotations"] },
  ),
};

/** What is wrong with overrides that have the right shape. */
export function overrideMistakes(overrides: readonly Override[]): Mistake[] {
  return overrides.flatMap(({ annotations }, index) =>
    Object.entries(annotations).flatMap(([key, value]) => {
      const rule = ANNOTATIONS[key];
      if (!rule || rule.read(value)) return [];
      const why = rule.explain?.(value);
      const complaint = why ? `is not valid: ${why}` : "is not valid";
      return mistakeAt(["overrides", index, "annotations", key], complaint, `Valid values: ${rule.valid}.`);
    }),
  );
}

/** Refuses overrides from code that tiderun.yaml could not have. */
export function checkOverrides(overrides: readonly Override[]): void {
  const plain = Array.isArray(overrides)
    ? overrides.map((one: Override) => ({ ...one, source: undefined }))
    : overrides;
  refuseMistakes(mistakesIn(plain, OVERRIDES_SHAPE, ["overrides"]));
  refuseMistakes(overrideMistakes(overrides));
}

function matches({ match }: Override, { object }: Manifest, namespace: string | undefined): boolean {
  const id = idOf(object);
  const actual = { ...id, namespace: id.namespace ?? namespace };
  return (["group", "kind", "name", "namespace"] as const).every((key) => (match[key] ?? actual[key]) === actual[key]);
}

/** Annotates the manifests in place. `namespace` is that of the objects which name none. */
export function applyOverrides(
  manifests: readonly Manifest[],
  overrides: readonly Override[],
  namespace?: string,
): void {
  for (const override of overrides) {
    for (const { object } of manifests.filter((manifest) => matches(override, manifest, namespace)))
      object.metadata.annotations = { ...object.metadata.annotations, ...override.annotations };
  }
}

export function unmatchedOverrides(
  manifests: readonly Manifest[],
  overrides: readonly Override[],
  namespace?: string,
): Problem[] {
  return overrides.flatMap((override, index): Problem | [] => {
    if (manifests.some((manifest) => matches(override, manifest, namespace))) return [];
    const { match, source = `overrides[${index}]` } = override;
    const message = `the override has no effect, because no object has ${matchText(match)}`;
    return { code: "unmatched-override", source, message, hint: "See the objects with tiderun render." };
  });
}
