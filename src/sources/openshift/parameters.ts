// Finds the value of each parameter that a Template declares.
import type { Problem } from "../../model/problem.ts";
import { at, type Fields, isFields, textAt } from "../../util/data.ts";
import type { Document } from "../yaml.ts";
import { generateValue } from "./generate.ts";

export type ParameterSources = {
  given: ReadonlyMap<string, string>;
  /** What earlier deploys generated. */
  earlier: () => Promise<Record<string, string>>;
  /** The values generated or reused in this load. Templates that declare one name share its value. */
  generated: Map<string, string>;
};

type ProblemText = Pick<Problem, "message" | "hint">;

async function valueOf(name: string, parameter: Fields, supply: ParameterSources): Promise<string | ProblemText> {
  const given = supply.given.get(name);
  const value = given ?? parameter.value ?? "";
  if (typeof value !== "string") {
    return { message: `The value of parameter ${name} must be a string`, hint: "Put it in quotes." };
  }
  if (given === undefined && value === "" && parameter.generate) {
    const fresh = parameter.generate === "expression" ? generateValue(textAt(parameter, "from") ?? "") : undefined;
    if (fresh === undefined) {
      const hint = 'Write `generate: expression` and, for example, `from: "[a-zA-Z0-9]{16}"`. A count is at most 255.';
      return { message: `Parameter ${name} cannot be generated`, hint };
    }
    const kept = supply.generated.get(name) ?? textAt(await supply.earlier(), name) ?? fresh;
    supply.generated.set(name, kept);
    return kept;
  }
  if (value !== "" || parameter.required !== true) return value;
  const description = textAt(parameter, "description")?.trim();
  const hint = `Give it with -p ${name}=VALUE or --param-file.`;
  return { message: `Parameter ${name} is required${description ? ` (${description})` : ""}`, hint };
}

export async function resolveParameters(
  { value: template, source }: Document,
  supply: ParameterSources,
): Promise<{ values: Map<string, string>; problems: Problem[] }> {
  const values = new Map<string, string>();
  const found: ProblemText[] = [];
  const declared = at(template, "parameters") ?? [];
  if (!Array.isArray(declared)) found.push({ message: "A Template's parameters must be a list" });
  for (const [index, parameter] of (Array.isArray(declared) ? declared : []).entries()) {
    const name = textAt(parameter, "name") ?? "";
    if (!isFields(parameter) || !/^\w+$/.test(name)) {
      found.push({ message: `Parameter ${index + 1} needs a name of letters, digits and underscores` });
      continue;
    }
    const value = await valueOf(name, parameter, supply);
    if (typeof value !== "string") found.push(value);
    values.set(name, typeof value === "string" ? value : "");
  }
  return { values, problems: found.map((problem) => ({ code: "invalid-parameter", source, ...problem })) };
}
