// How canary steps, watch periods and checks read: in the live view, in logs, in the summary and in a plan.

import { formatCount, formatRate } from "../../analysis/wording.ts";
import { formatShare } from "../../model/canary.ts";
import type { CheckReading, Tally } from "../../model/check-reading.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { nameOf } from "../../model/object.ts";
import type { CanaryProgress, PlannedStep, PlannedTraffic } from "../../model/result.ts";
import { formatDuration } from "../../util/duration.ts";
import { counted, hanging, type Line, type Span, type Style, styled, textOf } from "./text.ts";

export type Observing = Extract<TiderunEvent, { type: "observing" }>;

/** The latest event, with the time that is left now, which may be some time after it. */
export type Moment = { event: Observing; remaining: number; stage: string | undefined };

type Figure = { label: string; text: string; recent: readonly (number | null)[] };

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
  return values.slice(-PLOT_WIDTH).map(barOf).join("").padEnd(PLOT_WIDTH);
}

function rateOf({ requests, errors }: Tally): string {
  return `${requests > 0 ? formatRate(errors / requests) : "-"} of ${formatCount(requests)}`;
}

/** A reading's figures, the new version's first. Outside a canary's steps, the old version's are from before the deploy. */
function figuresOf({ canaries }: Observing, { new: own, stable, value, recent }: CheckReading): Figure[] {
  const text = own?.requests ? rateOf(own) : value === undefined ? undefined : String(Number(value.toPrecision(3)));
  if (text === undefined) return [];
  const label = canaries.length > 0 ? "stable" : "before";
  return [
    { label: "new", text: own && !stable ? `${text} failed` : text, recent: recent?.new ?? [] },
    ...(stable ? [{ label, text: rateOf(stable), recent: recent?.stable ?? [] }] : []),
  ];
}

/** Both versions on one scale: side by side where they fit, or else one above the other. */
function liveReadingLines(event: Observing, reading: CheckReading, width: number): Line[] {
  const style = READING_STYLE[reading.state];
  const title = styled(style, `    ${reading.name}  `);
  const figures = figuresOf(event, reading);
  if (figures.length === 0) return [[title, styled("dim", reading.detail)]];
  const top = Math.max(0, ...figures.flatMap(({ recent }) => recent.map((one) => one ?? 0)));
  const plotOf = ({ recent }: Figure, index: number): Span => styled(index === 0 ? style : "dim", plot(recent, top));
  // The plots come before the counts, which grow, so that they stay in place.
  const cells = figures.map((one, index) => [`${one.label} `, plotOf(one, index), ` ${one.text}`]);
  const beside = [title, ...cells.flatMap((cell, index) => (index === 0 ? cell : ["   ", ...cell]))];
  if (beside.map(textOf).join("").length <= width) return [beside];
  return figures.map((one, index) => [
    index === 0 ? title : " ".repeat(textOf(title).length),
    one.label.padEnd("stable ".length),
    plotOf(one, index),
    ` ${one.text}`,
  ]);
}

/** Whether its time is up, and nothing more is asked of its checks. */
function isOver({ remaining, checks }: Observing): boolean {
  return remaining === 0 && checks.every(({ state }) => state === "passing");
}

function timeText(event: Observing, remaining: number): string {
  if (remaining > 0) return `${timeLeft(remaining)} left`;
  return event.checks.every(({ state }) => state === "passing") ? "time is up" : "waiting for evidence";
}

/** Such as `Step 1 of 3`. */
function titleOf({ canaries: [canary] }: Observing, stage: string | undefined): string {
  if (canary) return `Step ${canary.step} of ${canary.steps}`;
  return stage === "drain" ? "Draining" : "Watching";
}

const shareText = ({ share }: CanaryProgress): string => `${formatShare(share)} of the traffic`;

export function liveTrafficLines({ event, remaining, stage }: Moment, width: number): Line[] {
  const { canaries, checks } = event;
  const shares = [...new Set(canaries.map(shareText))];
  const isShared = shares.length === 1;
  const facts = [...(isShared ? shares : []), timeText(event, remaining)];
  return [
    ["  ", styled("bold", titleOf(event, stage)), ...facts.map((fact) => ` · ${fact}`)],
    ...(isShared ? [] : canaries.map((one) => `    ${shareText(one)} to ${nameOf(one.object)}`)),
    ...checks.flatMap((reading) => liveReadingLines(event, reading, width)),
  ];
}

/** A check that has passed, with what that proves. */
export function readingLine({ name, object, detail }: CheckReading): Line {
  return [`Check "${name}" of ${object} `, styled("green", "passed"), `: ${detail}`];
}

/** A reading for a log, with only its figures. The summary says what they prove. */
function briefLine(event: Observing, reading: CheckReading): Line {
  const figures = reading.state === "no-evidence" ? [] : figuresOf(event, reading);
  const text = figures.map((one) => `${one.label} ${one.text}`).join(", ") || reading.detail;
  return ["  ", styled(READING_STYLE[reading.state], reading.name), `: ${text}`];
}

/** The lines of a log for one event: the beginning of a step, and what its checks had seen at its end. */
export function plainTrafficLines(event: Observing, stage: string | undefined): Line[] {
  const { canaries, checks, duration } = event;
  const title = titleOf(event, stage);
  if (checks.length > 0)
    return isOver(event) ? [`${title}: the checks passed`, ...checks.map((one) => briefLine(event, one))] : [];
  const time = `for ${formatDuration(duration)}`;
  if (canaries.length === 0) return duration > 0 ? [`${title} ${time}`] : [];
  return canaries.map((one) => `${title}: ${nameOf(one.object)} has ${shareText(one)} ${time}`);
}

export function heartbeatTrafficLines({ event, remaining, stage }: Moment): Line[] {
  if (isOver(event)) return [];
  return [
    `${titleOf(event, stage)}: ${timeText(event, remaining)}`,
    ...event.checks.map((one) => briefLine(event, one)),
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
    ...forecasts.flatMap(({ check, text }) =>
      hanging(`  Check "${check}": `, text.replaceAll(/(?<=\.) (?=[A-Z])/g, "\n")),
    ),
  ];
}
