// A team's own health rules: which one an object falls under, and what that says of it.
import { declaredBy } from "../model/dependencies.ts";
import type { HealthRule } from "../model/judging.ts";
import { groupOf, type KubeObject, type Manifest, matchText } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Mistake } from "../util/shape.ts";
import type { StatusSignal } from "./custom-signal.ts";

/** The evaluator's code, once a release has needed it. It holds nothing of any one release. */
let evaluator: typeof import("./rules-cel.ts") | undefined;

/** Loads the CEL library if there are rules. Judging is synchronous, so this must come first. */
export async function prepareRules(rules: readonly HealthRule[] = []): Promise<void> {
  if (rules.length > 0) evaluator ??= await import("./rules-cel.ts");
}

/** The expressions that could never be evaluated. */
export async function expressionMistakes(rules: readonly HealthRule[] = []): Promise<Mistake[]> {
  await prepareRules(rules);
  return rules.flatMap((rule, index) => evaluator?.mistakesOf(rule, ["health", index]) ?? []);
}

function fitsRule({ match }: HealthRule, { apiVersion, kind }: KubeObject): boolean {
  const group = groupOf(apiVersion);
  return (match.kind ?? kind) === kind && (match.group ?? group) === group;
}

/** The most exact of the rules that fit: one for the group and kind, then one for the kind, then one for the group. */
export function healthRuleFor(object: KubeObject, rules: readonly HealthRule[] | undefined): HealthRule | undefined {
  const rank = ({ match }: HealthRule): number => (match.kind ? 2 : 0) + (match.group === undefined ? 0 : 1);
  return rules?.filter((rule) => fitsRule(rule, object)).toSorted((a, b) => rank(b) - rank(a))[0];
}

/** Warns of the rules that fit no manifest or dependency. A misspelt kind would otherwise be left to our own rule in silence. */
export function unmatchedRules(rules: readonly HealthRule[], manifests: readonly Manifest[]): Problem[] {
  const dependencies = rules.length > 0 ? manifests.flatMap(({ object }) => declaredBy(object)) : [];
  const isAwaited = ({ match }: HealthRule): boolean =>
    dependencies.some(({ kind }) => kind.toLowerCase() === (match.kind ?? kind).toLowerCase());
  return rules
    .filter((rule) => !isAwaited(rule) && !manifests.some(({ object }) => fitsRule(rule, object)))
    .map(({ match }) => ({
      code: "unmatched-rule",
      message: `a health rule has no effect, because no object has ${matchText(match)}`,
    }));
}

export function ruleSignal(rule: HealthRule, object: KubeObject): StatusSignal {
  if (!evaluator) throw new Error("a health rule was used before prepareRules");
  const hint = `The release's health rule for ${object.kind} decides this, from the object's own fields.`;
  return { ...evaluator.signalOf(rule, object), hint };
}
