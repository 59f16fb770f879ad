// The table of releases.
import type { ListedRelease, ListResult } from "../../commands/list.ts";
import { aligned, type Line, type Span, styled } from "./text.ts";

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** An age in its largest unit of which there are two, as `90m` or `3d`. */
function ageOf(time: string, now: number): string {
  const seconds = Math.max(0, (now - Date.parse(time)) / 1000);
  const [unit, length] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.floor(seconds / length)}${unit}`;
}

function stateOf({ latest, health, drifted, held, freeze, lock }: ListedRelease, verbose: boolean): Span {
  const remarks = [
    drifted && "drifted",
    drifted === undefined && latest && health !== "unknown" && "drift unknown",
    held && "held",
    freeze && (verbose ? `frozen by ${freeze.actor ?? freeze.user}: ${freeze.message}` : "frozen"),
    lock && !lock.stale && (verbose ? `locked by ${lock.holder}` : "locked"),
  ].filter(Boolean);
  const style = health === "unhealthy" ? "red" : health === "healthy" && remarks.length === 0 ? "green" : "yellow";
  return styled(style, [health, ...remarks].join(", "));
}

function revisionCells({ latest }: ListedRelease, now: number): string[] {
  if (!latest) return ["-", "-", "-", "-"];
  const { revision, outcome, rollback, restores, time, user, actor } = latest;
  const undone = rollback?.outcome === "succeeded" ? `, rolled back to ${rollback.toRevision}` : "";
  return [
    String(revision),
    outcome + undone + (restores ? `, restores ${restores}` : ""),
    ageOf(time, now),
    actor ?? user,
  ];
}

export function listLines({ list, namespace, unlisted }: ListResult, view: { now: number; verbose: boolean }): Line[] {
  const withPlace = (place: string, cells: Span[]): Span[] => (namespace ? cells : [place, ...cells]);
  const rows = [
    withPlace("NAMESPACE", ["NAME", "REVISION", "OUTCOME", "AGE", "BY", "STATE"]),
    ...list.map((one) =>
      withPlace(one.namespace, [one.name, ...revisionCells(one, view.now), stateOf(one, view.verbose)]),
    ),
  ];
  const none = `There are no releases in ${namespace ? `the namespace ${namespace}` : "the cluster"}.`;
  const blind = `Not checked, since this account may not list them: ${unlisted.join(", ")}.`;
  const isBlind =
    unlisted.length > 0 && (unlisted.includes("Secret") || list.some(({ health }) => health === "unknown"));
  return [...(list.length > 0 ? aligned(rows) : [none]), ...(isBlind ? [[styled("yellow", blind)]] : [])];
}
