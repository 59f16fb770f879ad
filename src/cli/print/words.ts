// How objects, states and events read, in every view.
import { authorText } from "../../model/author.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { nameOf } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import { EARLIER_STATE } from "../../model/record.ts";
import type { State } from "../../model/result.ts";
import { formatDuration } from "../../util/duration.ts";
import type { Place } from "../next-steps.ts";
import { hanging, type Line, linesOf, type Style, styled, withoutColors } from "./text.ts";

export const STATE_STYLE: Record<State, Style> = {
  ready: "green",
  unverified: "yellow",
  waiting: "cyan",
  failed: "red",
};

const STATES: readonly State[] = ["ready", "unverified", "waiting", "failed"];

/** Counts items by state, as in `3 ready, 1 unverified`. */
export function stateCounts(items: readonly { state?: State | undefined }[]): string {
  return STATES.map((state) => ({ state, count: items.filter((item) => item.state === state).length }))
    .flatMap(({ state, count }) => (count > 0 ? [`${count} ${state}`] : []))
    .join(", ");
}

export function placeText({ environment, ...place }: Place): string {
  if (environment) return `${environment} (${placeText(place)})`;
  const { namespace, context, server } = place;
  if (server) return `namespace ${namespace}, server ${server}`;
  return context ? `namespace ${namespace}, context ${context}` : `namespace ${namespace}`;
}

export function rollbackTargetText(toRevision: number): string {
  return toRevision === EARLIER_STATE ? "the earlier state" : `revision ${toRevision}`;
}

/** A problem in one line. The summary has the rest. */
export function headline(severity: "error" | "warning", { object, source, message }: Problem): Line {
  const label = styled(severity === "error" ? "red" : "yellow", `${severity}: `);
  const place = object ?? source;
  return [label, place ? `${place}: ` : "", linesOf(message)[0] ?? ""];
}

/** The lines of the events that every view prints as they come, and keeps on the screen. */
export function lastingLines(event: TiderunEvent): Line[] {
  switch (event.type) {
    case "note":
      return hanging("", event.message);
    case "lock-waiting": {
      const holder = `, held by ${event.holder}${event.rollingBack ? ", which is rolling back" : ""}`;
      const author = authorText(event);
      return [[styled("yellow", "Waiting for the lock"), holder], ...(author ? [`  run by ${author}`] : [])];
    }
    case "rolling-back":
      return [[styled("yellow", `Rolling back to ${rollbackTargetText(event.toRevision)}`)]];
    case "log":
      return [[styled("dim", `${nameOf(event.object)} ${event.container} | `), withoutColors(event.line)]];
    case "request": {
      const { method, path, status = "no answer", milliseconds } = event;
      return [[styled("dim", `${method} ${path} ${status} ${Math.round(milliseconds)}ms`)]];
    }
    case "started":
    case "planned":
    case "stage":
    case "applied":
    case "health":
    case "scaled":
    case "observing":
    case "warning":
    case "problem":
    case "status":
    case "environment":
    case "finished":
      return [];
    default:
      return event satisfies never;
  }
}

export function elapsedText(milliseconds: number): string {
  return formatDuration(Math.floor(milliseconds / 1000) * 1000);
}
