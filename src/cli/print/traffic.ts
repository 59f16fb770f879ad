// How canary steps, watch periods and checks read: in the live view, in logs, in the summary and in a plan.

import { canaryText, formatShare } from "../../model/canary.ts";
import type { CheckReading, Tally } from "../../model/check-reading.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { nameOf } from "../../model/object.ts";
import type { PlannedStep, PlannedTraffic } from "../../model/result.ts";
import { formatDuration } from "../../util/duration.ts";
import { counted, type Line, type Style, styled } from "./text.ts";

export type Observing = Extract<TiderunEvent, { type: "observing" }>;

const BARS = "▁▂▃▄▅▆▇█";
const PLOT_WIDTH = 12;
const READING_STYLE: Record<CheckReading["state"], Style> = {
  passing: "green",
  failed: "red",
  "no-evidence": "yellow",
};

/** Rounded up, so that no time is shown as left only when none is. */
const timeLeft = (milliseconds: number): string => formatDuration(Math.max(0, Math.ceil(milliseconds / 1000) * 1000));

/** A small plot of the latest values, on a scale from zero to `top`. Anything above zero rises from the floor. */
export function plot(values: readonly (number | null)[], top: number): string {
  const barOf = (value: number | null): string =>
    value === null ? " " : (BARS[value > 0 ? Math.ceil((Math.min(value, top) / top) * (BARS.length - 1)) : 0] ?? " ");
  return values.slice(-PLOT_WIDTH).map(barOf).join("").padStart(PLOT_WIDTH);
}

function rateOf({ requests, errors }: Tally): string {
  return `${requests > 0 ? formatShare((100 * errors) / requests) : "-"} of ${Math.round(requests)}`;
}

/** Both versions side by side, on one scale. */
function liveReading({ name, state, detail, new: own, stable, value, recent }: CheckReading): Line {
  const title = styled(READING_STYLE[state], `    ${name}  `);
  const figure = own?.requests ? rateOf(own) : value === undefined ? undefined : String(Number(value.toPrecision(3)));
  if (figure === undefined) return [title, styled("dim", detail)];
  const top = Math.max(0, ...[...(recent?.new ?? []), ...(recent?.stable ?? [])].map((one) => one ?? 0));
  return [
    title,
    `new ${figure} `,
    styled(READING_STYLE[state], plot(recent?.new ?? [], top)),
    ...(stable ? [`  stable ${rateOf(stable)} `, styled("dim", plot(recent?.stable ?? [], top))] : []),
  ];
}

/** `remaining` is as of now, which may be some time after the event. */
export function liveTrafficLines({ canaries, checks }: Observing, remaining: number): Line[] {
  const left = remaining > 0 || checks.length === 0 ? `${timeLeft(remaining)} left` : "waiting for evidence";
  const titles = canaries.map((one): Line => [
    "  ",
    styled("bold", nameOf(one.object)),
    ` ${canaryText(one)} · ${left}`,
  ]);
  return [...(titles.length > 0 ? titles : [`  Watching · ${left}`]), ...checks.map(liveReading)];
}

export function readingLine({ name, object, state, detail }: CheckReading): Line {
  const word = state === "no-evidence" ? "has no evidence" : state === "failed" ? "failed" : "holds";
  return [`Check ${name} of ${object} `, styled(READING_STYLE[state], word), `: ${detail}`];
}

/** The lines of a log for one event: the beginning of a step, and the checks that hold when its time is up. */
export function plainTrafficLines(event: Observing, last: Observing | undefined, stage: string | undefined): Line[] {
  const { canaries, checks, duration, remaining } = event;
  if (checks.length === 0) {
    const time = formatDuration(duration);
    const steps = canaries.map((one) => `${nameOf(one.object)} is at ${canaryText(one)}, for ${time}`);
    return stage === "observe" ? [`Watching for ${time}`] : steps;
  }
  const wasShown = ({ name }: CheckReading): boolean =>
    last?.remaining === 0 && last.checks.some((one) => one.name === name && one.state === "passing");
  return remaining > 0 ? [] : checks.filter((one) => one.state === "passing" && !wasShown(one)).map(readingLine);
}

export function heartbeatTrafficLines({ checks }: Observing, remaining: number): Line[] {
  return [
    remaining > 0 ? `Still watching, for ${timeLeft(remaining)} more` : "Still waiting for evidence",
    ...checks.map(readingLine),
  ];
}

function stepText(step: PlannedStep): string {
  if (step.type === "hold") return "hold, until tiderun promote";
  if (step.type === "observe") return `all traffic, watched for ${formatDuration(step.for)}`;
  const { share, wanted, pods } = step;
  const nearest = share === wanted ? "" : `, the nearest to ${formatShare(wanted)} that whole pods allow`;
  return `${formatShare(share)} for ${formatDuration(step.for)}, on ${counted(pods, "pod")}${nearest}`;
}

export function plannedTrafficLines({ object, routes, steps, forecasts }: PlannedTraffic): Line[] {
  const isCanary = steps.some(({ type }) => type === "canary");
  const way = routes.length > 0 ? `by weight in ${routes.join(", ")}` : "by the count of pods";
  return [
    [styled("bold", `Traffic of ${nameOf(object)}`), isCanary ? ` moves ${way}` : ""],
    ...steps.map((step) => `  ${stepText(step)}`),
    ...forecasts.map(({ check, text }) => `  Check ${check}: ${text}`),
  ];
}
