// From a krane deploy's manifests to its group of steps. Nothing here writes.
import { randomBytes } from "node:crypto";
import { draftPlan } from "../../commands/release/draft.ts";
import type { Session } from "../../commands/session.ts";
import { claimOwnersAmong, definitionsOf } from "../../engine/read.ts";
import { healthAlone } from "../../health/assess.ts";
import { nameOf } from "../../model/object.ts";
import { needs } from "../../plan/permissions.ts";
import type { ApplyPolicy } from "../../plan/types.ts";
import { type Labels, liveProblems } from "./checks.ts";
import type { KraneInput } from "./input.ts";
import { withConfigStamps, withLastApplied } from "./marks.ts";
import type { KraneOptions } from "./options.ts";
import { type KraneGroup, planKraneGroup, withDefaultTimeout, withMethod } from "./order.ts";
import { removalsAmong } from "./removals.ts";
import { leftoversAmong, markedObjects, situationOf } from "./survey.ts";

export type DraftOptions = Pick<KraneOptions, "onMilestone" | "timeout"> & {
  global?: boolean;
  selector?: Labels;
  lacksEjson: boolean;
};

export async function draftKraneGroup(
  session: Session,
  input: KraneInput,
  rules: ApplyPolicy,
  { global = false, selector = {}, lacksEjson, timeout, onMilestone }: DraftOptions,
): Promise<KraneGroup> {
  onMilestone?.({ type: "preparing", step: "initial_status" });
  const [situation, definitions, marked] = await Promise.all([
    situationOf(session, input.desired),
    definitionsOf(session, input.desired),
    // With part of the input unread, whatever it describes would look unwanted.
    rules.prune === false || input.problems.length > 0 ? [] : markedObjects(session, global, selector),
  ]);
  const { live } = situation;
  for (const { key, object, settings } of input.desired) {
    const found = live.get(key);
    const status = found ? healthAlone(found, settings).detail : "not found";
    session.emit({ type: "note", message: `${nameOf(object)}: ${status}` });
  }

  onMilestone?.({ type: "preparing", step: "validate_resources" });
  const desired = withConfigStamps(input.desired.map(withLastApplied), live, randomBytes(8).toString("hex"));
  const leftovers = await leftoversAmong(session, marked, desired, live);
  const forced = desired.filter(({ settings }) => settings.deployMethod === "replace-force");
  const doomed = [...leftovers.map((one) => one.live), ...forced.flatMap(({ key }) => live.get(key) ?? [])];
  const claimOwners = await claimOwnersAmong(session, doomed);
  const draft = await draftPlan(session, {
    desired,
    situation,
    rules,
    // Every deploy is a new one to an `after` task.
    revision: Date.now(),
    problems: [...input.problems, ...liveProblems(desired, live, definitions)],
    permissions: forced.flatMap(({ type, object }) => needs(["delete", "create"], type, object.metadata.namespace)),
    reviseRemovals: () => removalsAmong(leftovers, desired, { claimOwners, lacksEjson }, rules),
  });
  const changes = draft.changes
    .map((change) => withMethod(change, claimOwners))
    .map((change) => (timeout === undefined ? withDefaultTimeout(change, definitions) : change));
  return planKraneGroup(changes, draft.removals, rules, global ? undefined : definitions);
}
