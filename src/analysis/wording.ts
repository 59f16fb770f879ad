// Says what a check of two counters saw, and what that proves.
import type { Tally } from "../model/check-reading.ts";
import { TOLERANCE } from "./sequential.ts";
import { errorRate, highestPlausibleRate } from "./tally.ts";

/** `when` says which time the stable version's counts are from. */
export type Compared = { new: Tally; stable: Tally; when: "beside" | "earlier" | "before" };

/** From this error rate a version is said to be failing. */
const FAILING = 0.05;
const OTHER = { beside: "stable", earlier: "stable, while it had traffic,", before: "before the deploy" };

export function formatCount(count: number): string {
  return String(Math.round(count)).replaceAll(/\B(?=(\d{3})+$)/g, ",");
}

/** A rate as a percentage with two significant digits. Only a rate of exactly 1 is shown as 100%. */
export function formatRate(rate: number, round = Math.round): string {
  if (rate <= 0) return "0%";
  const decimals = Math.max(0, 1 - Math.floor(Math.log10(rate * 100)));
  const percent = round(rate * 100 * 10 ** decimals) / 10 ** decimals;
  const shown = rate < 1 && round === Math.round ? Math.min(percent, 99) : percent;
  return `${shown
    .toFixed(decimals)
    .replace(/(\.\d*?)0+$/, "$1")
    .replace(/\.$/, "")}%`;
}

function describeTally(tally: Tally): string {
  return `${formatRate(errorRate(tally))} (${formatCount(tally.errors)} of ${formatCount(tally.requests)})`;
}

function describeBound(tally: Tally): string {
  const bound = highestPlausibleRate(tally);
  if (bound > 0.99) return "that sets no bound on the new version's error rate";
  return `the new version's error rate is under ${formatRate(bound, Math.ceil)}, with 95% confidence`;
}

export function describeRates(compared: Compared): string {
  return `new ${describeTally(compared.new)}, ${OTHER[compared.when]} ${describeTally(compared.stable)}`;
}

function areBothFailing(compared: Compared): boolean {
  return errorRate(compared.new) >= FAILING && errorRate(compared.stable) >= FAILING;
}

export function describePass(compared: Compared): string {
  const both = areBothFailing(compared) ? "both versions are failing, and the new one is not shown to be worse; " : "";
  return `${describeRates(compared)}; ${both}${describeBound(compared.new)}`;
}

export function describeFailure(rule: "gross" | "worse", compared: Compared): string {
  const subject = areBothFailing(compared) ? "both versions are failing, but the new one" : "the new version";
  const finding = rule === "gross" ? "far more often" : `more than ${TOLERANCE} times as often, with 95% confidence`;
  return `${describeRates(compared)}; ${subject} fails ${finding}`;
}

export function describeUncompared(tally: Tally, isFirstDeploy: boolean): string {
  const reason = isFirstDeploy ? "there is no stable version" : "no request to the stable version was counted";
  return `new ${describeTally(tally)}; ${reason}, so there is nothing to compare with; ${describeBound(tally)}`;
}

export function describeBroken(tally: Tally): string {
  return `new ${describeTally(tally)}; there is nothing to compare with, but it fails most requests`;
}
