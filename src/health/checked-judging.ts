import type { Judging } from "../model/judging.ts";
import { refuseMistakes } from "../model/problem.ts";
import { expressionMistakes } from "./rules.ts";

/** The judging among a caller's options, checked and in the form that is recorded. Undefined when there is none. */
export async function judgingOf({ health, checks, prometheus }: Judging): Promise<Judging | undefined> {
  const given = Object.entries({ health, checks, prometheus }).filter(
    ([, value]) => value !== undefined && !(Array.isArray(value) && value.length === 0),
  );
  if (given.length === 0) return undefined;
  const { checkedJudging } = await import("../model/judging-shape.ts");
  const judging = checkedJudging(Object.fromEntries(given));
  refuseMistakes(await expressionMistakes(judging.health));
  return judging;
}
