// The commands to suggest after a command on several environments.
import type { EnvironmentCommands } from "../../commands/environments.ts";
import type { EnvironmentResult, EnvironmentsResult } from "../../model/environments.ts";
import type { NextStep } from "../task.ts";

type Test = (ending: EnvironmentResult) => boolean;

const isHeld: Test = ({ state, takenBack }) => state === "held" && !takenBack;

/** Whether it may be left on what this command brought. */
const hasNewVersion: Test = ({ changed, result, takenBack }) =>
  changed
    ? takenBack?.outcome !== "succeeded"
    : result?.previous !== undefined || (result?.rollback !== undefined && result.rollback.outcome !== "succeeded");

/** `release` is the one that was typed. Without it a command would go to the file's. */
export function stepsAfter(
  command: keyof EnvironmentCommands | undefined,
  { outcome, environments, remaining, problems }: EnvironmentsResult,
  { release, hasPlan, isAll }: { release?: string; hasPlan: boolean; isAll: boolean },
): NextStep[] {
  const namesOf = (test: Test): string[] => environments.filter(test).map(({ environment }) => environment);
  const step = (purpose: string, given: NextStep["words"], names: readonly string[]): NextStep[] => {
    const words = given === "again" || !release ? given : given.toSpliced(1, 0, release);
    const isEvery = isAll && names.length === environments.length;
    return names.length > 0 ? [{ purpose, words, environments: isEvery ? "all" : names }] : [];
  };
  const [all, failed] = [namesOf(() => true), namesOf(({ state }) => state === "failed")];
  const unstarted = namesOf(({ state }) => state === "not-started");
  if (outcome === "refused" || environments.length === 0) return [];
  if (command === "rollback" || command === "abort" || command === "freeze" || command === "unfreeze")
    // With fewer environments a rollback would take another deploy for the latest, so they are all named again.
    return outcome === "succeeded" ? [] : [{ purpose: "To try again where it did not succeed", words: "again" }];
  if (command !== "deploy" && command !== "promote") return [];

  if (failed.length > 0 || outcome === "interrupted") {
    const mayGoOn = !hasPlan && (outcome !== "failed" || problems.every(({ code }) => code === "frozen"));
    // If only a lost environment has this deploy, a rollback of the others would take back the deploy before it.
    const hasSpread = environments.some((one) => one.changed && hasNewVersion(one));
    const reached = namesOf(hasSpread ? ({ state }) => state !== "not-started" : hasNewVersion);
    return [
      ...(mayGoOn ? [{ purpose: "To go on", words: "again" } as const] : []),
      ...step("To take this deploy back", ["rollback"], reached),
    ];
  }
  const held = namesOf(isHeld);
  if (held.length > 0)
    return [...step("To go on", ["promote"], all), ...step("To remove what is held", ["abort"], held)];
  if (problems.some(({ code }) => code === "no-evidence"))
    return command === "deploy" ? step("To go on without that evidence", "again", unstarted) : [];
  const images = Object.entries(remaining?.images ?? {}).flatMap(([name, image]) => ["--image", `${name}=${image}`]);
  const purpose = `To go on to ${remaining?.environments.join(", ")}, deploy again from the same checkout, with the same flags`;
  return remaining ? step(purpose, ["deploy", ...images], all) : [];
}
