// Reads and writes the file of saved plans.
import { writeFile } from "node:fs/promises";
import { misuse } from "../model/problem.ts";
import type { SavedPlans } from "../model/saved-plan.ts";
import { checkedPlans, damagedPlan } from "../plan/approval/format.ts";
import { readText } from "../sources/text.ts";
import { textAt } from "../util/data.ts";

function parsed(text: string, path: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message quotes the text, which may be a manifest with a Secret that was given by mistake.
    throw damagedPlan(path, text.trim() === "" ? "the file is empty" : "it is cut short, or is not JSON");
  }
}

/** The plans in a file, or those that were given as data, once they are known to be whole. */
export async function loadPlans(given: string | SavedPlans, signal?: AbortSignal): Promise<SavedPlans> {
  return typeof given === "string"
    ? checkedPlans(parsed(await readText(given, signal), given), given)
    : checkedPlans(given);
}

export async function writePlans(path: string, plans: SavedPlans): Promise<void> {
  try {
    await writeFile(path, `${JSON.stringify(plans, undefined, 2)}\n`);
  } catch (error) {
    throw misuse(
      `the plan cannot be saved: ${textAt(error, "message")}`,
      "Give --save a file in a folder that exists.",
    );
  }
}
