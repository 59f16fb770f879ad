// The status of several environments: what each runs, and then what is wrong in each.
import type { ReleaseStatus, StatusReport } from "../../model/status-report.ts";
import { findingLines } from "../print/status.ts";
import { aligned, type Line, listed, spaced, type Span, styled } from "../print/text.ts";
import { underNames } from "./report.ts";

const MOST_IMAGES = 3;

function revisionCells({ latest }: Partial<ReleaseStatus>): string[] {
  if (!latest) return ["-", "-"];
  const { revision, outcome, rollback } = latest;
  return rollback?.outcome === "succeeded"
    ? [String(rollback.toRevision), `revision ${revision} was rolled back`]
    : [String(revision), rollback ? `${outcome}, and its rollback ended as ${rollback.outcome}` : outcome];
}

function stateOf({ findings, tree, releases: [release] }: StatusReport): Span {
  const errors = findings.some(({ severity }) => severity === "error");
  const isWaiting = Object.values(tree)
    .flat()
    .some(function waits({ state, children }): boolean {
      return state === "waiting" || children.some(waits);
    });
  const remarks = [
    release?.canaries && "canary",
    release?.freeze && "frozen",
    release?.paused.length && "paused",
    release?.lock?.stale === false && "locked",
  ].filter(Boolean);
  const word = errors ? "unhealthy" : isWaiting ? "progressing" : "healthy";
  return styled(errors ? "red" : isWaiting || remarks.length > 0 ? "yellow" : "green", [word, ...remarks].join(", "));
}

export function statusOfSeveral(reports: ReadonlyMap<string, StatusReport>, verbose: boolean): Line[] {
  const rows = [...reports].map(([name, report]) => {
    const [release = {}]: Partial<ReleaseStatus>[] = report.releases;
    return [
      name,
      ...revisionCells(release),
      stateOf(report),
      listed(release.images ?? [], verbose ? Infinity : MOST_IMAGES),
    ];
  });
  const findingsIn = ({ findings, unlisted }: StatusReport): Line[] => [
    ...findings.flatMap((finding) => findingLines(finding, false)),
    ...(unlisted.length > 0 ? [`Not checked, since this account may not list them: ${unlisted.join(", ")}.`] : []),
  ];
  return spaced([
    aligned([["ENVIRONMENT", "REVISION", "OUTCOME", "STATE", "IMAGES"], ...rows]),
    underNames([...reports].map(([name, report]) => [name, findingsIn(report)])),
  ]);
}
