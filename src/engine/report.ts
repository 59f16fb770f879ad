// What became of each object of a run.
import { hasHealthRule, healthAlone } from "../health/assess.ts";
import type { Health } from "../health/types.ts";
import { isKind } from "../model/kinds.ts";
import { idOf, type Key } from "../model/object.ts";
import { mayReadSecrets, withoutOutput } from "../model/pod-output.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import type { ResourceResult } from "../model/result.ts";
import { isJudged } from "../plan/changes.ts";
import type { Change, Removal } from "../plan/types.ts";
import { extended, memoised } from "../util/data.ts";
import type { Ending, Run } from "./run.ts";

/** Whether its health does not count: it was unhealthy before and keeps its pods, or is unchanged and not waited for. */
function isLeftOutOfVerdict(change: Change): boolean {
  return change.wasUnhealthy === true || (change.action === "unchanged" && !isJudged(change));
}

/** The health of an object that this deploy neither writes nor waits for, by its own status. */
const unjudgedHealth = memoised(({ live, settings, reason }: Change): Health => {
  if (!live) return { state: "ready", detail: reason ?? "in place" };
  if (settings.wait === false) return { state: "unverified", detail: "it is marked not to be waited for" };
  // Nobody has read the Secrets of a Pod that is not watched.
  const health = healthAlone(isKind(live, "Pod") && mayReadSecrets(live) ? withoutOutput(live) : live, settings);
  return health.state === "waiting" && isKind(live, "PersistentVolumeClaim")
    ? { state: "unverified", detail: "it is not bound yet" }
    : health;
});

export function unjudgedWarnings(changes: readonly Change[]): Problem[] {
  return changes
    .filter(
      (change) => isLeftOutOfVerdict(change) && !change.untouched && hasHealthRule(change.object, change.settings),
    )
    .flatMap((change) => {
      const { state, detail, cause } = unjudgedHealth(change);
      if (state === "ready" || state === "unverified")
        return cause ? [{ ...locationOf(change), code: cause.code, message: cause.message, hint: cause.hint }] : [];
      const message = `it is unhealthy, but ${change.wasUnhealthy ? "was so before, and keeps its pods" : "was not changed"}, so it does not count against this deploy: ${detail}`;
      return [
        { code: "already-unhealthy" as const, ...locationOf(change), message, hint: "See why with tiderun status." },
      ];
    });
}

/** `health` is the watcher's, if it got to the object. One that was never written is `unchanged`, whatever was planned. */
function changeResult(change: Change, health: Health | undefined, isStored: boolean, passed: boolean): ResourceResult {
  const id = idOf(change.object);
  if (change.action === "kept") return { ...id, action: "kept", detail: change.reason };
  if (change.action !== "unchanged" && !isStored)
    return passed
      ? { ...id, action: "unchanged", state: "unverified", detail: "it changes once the deploy is promoted" }
      : { ...id, action: "unchanged", state: "waiting", detail: "it was not applied" };
  const unwatched: Health =
    passed || change.settings.wait === false
      ? { state: "unverified", detail: "it was not waited for" }
      : { state: "waiting", detail: "it was not judged yet" };
  const { state, detail } = health ?? (isLeftOutOfVerdict(change) ? unjudgedHealth(change) : unwatched);
  return extended(id, { action: change.action, state, detail });
}

export function removalResult({ id, keep }: Removal): ResourceResult {
  return keep ? { ...id, action: "kept", detail: keep } : { ...id, action: "pruned" };
}

/** Why a removal that no step has dealt with is still there. */
function unreachedReason({ steps }: Run, { key }: Removal, { held }: Ending): string {
  if (held) return "nothing is pruned until the deploy is promoted";
  const isDeletion = steps.some((step) => step.type === "delete" && step.keys.includes(key));
  return isDeletion ? "it has not been deleted yet" : "nothing is pruned until a deploy has passed";
}

export function resourcesOf(run: Run, ending: Ending): ResourceResult[] {
  const { journal, watcher } = run;
  const changes = [...run.changes.values()].filter((change) => !change.untouched || change.write || isJudged(change));
  const passed = ending.outcome === "succeeded";
  const healthOf = (key: Key): Health | undefined => {
    const health = watcher.healthOf(key);
    const isUnproven = health?.state === "ready" && run.unproven.has(key);
    return isUnproven ? { state: "unverified", detail: `${health.detail}, but its checks had no evidence` } : health;
  };
  return [
    ...changes.map((change) => changeResult(change, healthOf(change.key), journal.stored.has(change.key), passed)),
    ...[...run.removals.values()].map((removal) =>
      removalResult({
        ...removal,
        keep: journal.deleted.has(removal.key) ? undefined : (removal.keep ?? unreachedReason(run, removal, ending)),
      }),
    ),
  ];
}
