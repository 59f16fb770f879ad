import { runInNewContext } from "node:vm";
import { LIMITS } from "../../src/sources/limits.ts";
import { page, table } from "./markdown.ts";
import { constantsIn } from "./types.ts";

function constant(path: string, name: string): number {
  const found = constantsIn(path).find((each) => each.name === name);
  if (!found) throw new Error(`src/${path} has no ${name}. Correct scripts/generate/limits.ts.`);
  return runInNewContext(found.code);
}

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
    ["Revisions of a release, besides the last good one", count(constant("release/revisions.ts", "KEPT_REVISIONS"))],
    ["Changes that a revision lists", count(constant("release/revisions.ts", "LISTED_CHANGES"))],
    ["One Secret of a revision. A larger revision takes several", size(constant("release/format.ts", "PART_BYTES"))],
    ["Log lines in a problem", count(constant("watch/evidence.ts", "LOG_LINES"))],
    ["Characters in one of those lines", count(constant("kube/logs.ts", "MAX_TAIL_LINE"))],
    ["Characters in a streamed log line", count(constant("kube/logs.ts", "MAX_FOLLOWED_LINE"))],
    ["Events in a problem", count(constant("watch/evidence.ts", "EVENTS"))],
    ["Task logs streamed at once", count(constant("watch/task-logs.ts", "MOST_STREAMS"))],
  ];
  const waits = [
    ["Another command's lock, with no `--timeout`", time(constant("release/access.ts", "LOCK_PATIENCE"))],
    ["The lock of a command that died", time(constant("release/lock.ts", "LAPSE_SECONDS") * 1000)],
    ["An object that has to go before it is created again", time(constant("engine/remove.ts", "DELETION_LIMIT"))],
    ["A pruned object's finalizers", time(constant("engine/prune.ts", "FINALISING"))],
    ["An admission webhook that does not answer yet", time(constant("engine/apply-step.ts", "WEBHOOK_WAIT"))],
    ["Endpoints to follow a blue-green switch", time(constant("traffic/service-selector.ts", "ENDPOINTS_LIMIT"))],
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
