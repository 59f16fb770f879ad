// What became of each object of a group.
import { healthAlone } from "../health/assess.ts";
import type { Health } from "../health/types.ts";
import { isKind } from "../model/kinds.ts";
import { idOf } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import type { ResourceResult } from "../model/result.ts";
import { isJudged } from "../plan/changes.ts";
import type { Change, Removal } from "../plan/types.ts";

/** The health of an object that this deploy neither writes nor waits for, by its own status. */
function bystanderHealth({ live, settings, reason }: Change): Health {
  if (!live) return { state: "ready", detail: reason ?? "in place" };
  if (settings.wait === false) return { state: "unverified", detail: "it is marked not to be waited for" };
  const health = healthAlone(live, settings);
  return health.state === "waiting" && isKind(live, "PersistentVolumeClaim")
    ? { state: "unverified", detail: "it is not bound yet" }
    : health;
}

export function bystanderWarnings(changes: readonly Change[]): Problem[] {
  return changes
    .filter((change) => change.action === "unchanged" && !isJudged(change))
    .flatMap((change) => {
      const { state, detail, cause } = bystanderHealth(change);
      if (state === "ready" || state === "unverified")
        return cause ? [{ ...locationOf(change), code: cause.code, message: cause.message, hint: cause.hint }] : [];
      const message = `it is unhealthy, but was not changed, so it does not count against this deploy: ${detail}`;
      return [
        { code: "already-unhealthy" as const, ...locationOf(change), message, hint: "See why with tiderun status." },
      ];
    });
}

/** `health` is the watcher's, if it got to the object. One that was never written is `unchanged`, whatever was planned. */
export function changeResult(
  change: Change,
  health: Health | undefined,
  isStored: boolean,
  passed: boolean,
): ResourceResult {
  const id = idOf(change.object);
  if (change.action === "kept") return { ...id, action: "kept", detail: change.reason };
  if (change.action !== "unchanged" && !isStored)
    return passed
      ? { ...id, action: "unchanged", state: "unverified", detail: "it changes at the switch" }
      : { ...id, action: "unchanged", state: "waiting", detail: "it was not applied" };
  const unwatched: Health =
    passed || change.settings.wait === false
      ? { state: "unverified", detail: "it was not waited for" }
      : { state: "waiting", detail: "it was not judged yet" };
  const { state, detail } =
    health ?? (change.action === "unchanged" && !isJudged(change) ? bystanderHealth(change) : unwatched);
  return { ...id, action: change.action, state, detail };
}

export function removalResult({ id, keep }: Removal): ResourceResult {
  return keep ? { ...id, action: "kept", detail: keep } : { ...id, action: "pruned" };
}
