import { DELETION_LIMIT } from "../../src/engine/remove.ts";
import { WEBHOOK_WAIT } from "../../src/engine/steps/apply.ts";
import { FINALISING } from "../../src/engine/steps/prune.ts";
import { MAX_FOLLOWED_LINE, MAX_TAIL_LINE } from "../../src/kube/logs.ts";
import { LOCK_TIMEOUT } from "../../src/release/access.ts";
import { PART_BYTES } from "../../src/release/format.ts";
import { LAPSE_SECONDS } from "../../src/release/lease.ts";
import { KEPT_REVISIONS, LISTED_CHANGES } from "../../src/release/revisions.ts";
import { LIMITS } from "../../src/sources/limits.ts";
import { ENDPOINTS_LIMIT } from "../../src/traffic/service-selector.ts";
import { EVENTS, EVIDENCE_LIMIT, LOG_LINES } from "../../src/watch/evidence.ts";
import { MOST_STREAMS } from "../../src/watch/task-logs.ts";
import { page, table } from "./markdown.ts";

const count = (value: number): string => value.toLocaleString("en");
const size = (bytes: number): string => (bytes % 2 ** 20 === 0 ? `${bytes / 2 ** 20} MiB` : `${count(bytes)} bytes`);
const time = (milliseconds: number): string =>
  milliseconds > 60_000 ? `${milliseconds / 60_000} minutes` : `${milliseconds / 1000} seconds`;

export function limitsPage(): string {
  const input: Record<keyof typeof LIMITS, string[]> = {
    fileBytes: ["One file, standard input, or the output of kustomize or Ruby", size(LIMITS.fileBytes)],
    fileLines: ["Lines and escapes in one file", count(LIMITS.fileLines)],
    objects: ["Objects", count(LIMITS.objects)],
    values: ["Values in all, with aliases expanded", count(LIMITS.values)],
    text: ["Text in all, with aliases and parameters expanded", size(LIMITS.text)],
    keys: ["Keys in one mapping", count(LIMITS.keys)],
    depth: ["Levels of nesting", count(LIMITS.depth)],
  };
  const kept = [
    ["Revisions of a release, by default, besides those that a rollback needs", count(KEPT_REVISIONS)],
    ["Changes that a revision lists", count(LISTED_CHANGES)],
    ["One Secret of a revision. A larger revision takes several", size(PART_BYTES)],
    ["Log lines in a problem", count(LOG_LINES)],
    ["Characters in one of those lines", count(MAX_TAIL_LINE)],
    ["Characters in a streamed log line", count(MAX_FOLLOWED_LINE)],
    ["Events in a problem", count(EVENTS)],
    ["Task logs streamed at once", count(MOST_STREAMS)],
  ];
  const waits = [
    ["Another command's lock, with no `--timeout`", time(LOCK_TIMEOUT)],
    ["The lock of a command that died", time(LAPSE_SECONDS * 1000)],
    ["An object that has to go before it is created again", time(DELETION_LIMIT)],
    ["A pruned object's finalizers", time(FINALISING)],
    ["An admission webhook that does not answer yet", time(WEBHOOK_WAIT)],
    ["Endpoints to follow a blue-green switch", time(ENDPOINTS_LIMIT)],
    ["All the logs and events that back up a failure", time(EVIDENCE_LIMIT)],
  ];
  return page("Limits", "the constants that scripts/generate/limits.ts names", [
    "## Input",
    "Input past a limit is refused with the code `limit-exceeded`.",
    table(["Limit", "Most"], Object.values(input)),
    "## Records and evidence",
    table(["Limit", "Most"], kept),
    "## Waits",
    "A rollout's own deadlines are part of [the verdict](../verdict.md).",
    table(["Waiting for", "Longest"], waits),
  ]);
}
