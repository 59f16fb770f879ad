// The environments of tiderun.yaml: what each inherits, and whether they can be put in order.
import { type Mistake, mistakeAt, unknownName } from "../../util/shape.ts";
import type { EnvironmentSection } from "./shape.ts";

type Environments = Readonly<Record<string, EnvironmentSection>>;

/** The names from `start` back to itself, if `after` leads there. */
function cycleFrom(start: string, environments: Environments): string[] | undefined {
  const seen = new Set<string>();
  const visit = (name: string): string[] | undefined => {
    if (seen.has(name)) return name === start ? [name] : undefined;
    seen.add(name);
    for (const earlier of environments[name]?.after ?? []) {
      const rest = visit(earlier);
      if (rest) return [name, ...rest];
    }
    return undefined;
  };
  return visit(start);
}

export function orderMistakes(environments: Environments): Mistake[] {
  const names = Object.keys(environments);
  const unknown = Object.entries(environments).flatMap(([name, { after = [] }]) =>
    after.flatMap((earlier, index) =>
      names.includes(earlier)
        ? []
        : unknownName(["environments", name, "after", index], `is ${earlier}, which is no environment`, earlier, names),
    ),
  );
  if (unknown.length > 0) return unknown;
  for (const name of names) {
    const cycle = cycleFrom(name, environments);
    if (cycle) return [mistakeAt(["environments", name, "after"], `makes a cycle: ${cycle.join(" after ")}`)];
  }
  return [];
}

/** An environment's sources and images are added to the common ones. Any other key replaces the common one. */
export function inherited(common: EnvironmentSection, own: EnvironmentSection): EnvironmentSection {
  const sources = [...(common.sources ?? []), ...(own.sources ?? [])];
  return { ...common, ...own, sources, ...(own.images && { images: { ...common.images, ...own.images } }) };
}
