import { isKind } from "../model/kinds.ts";
import { isJudged } from "./changes.ts";
import { BINDINGS } from "./stages.ts";
import type { Change, Step } from "./types.ts";

/** The server checks a binding against its Role, and deletes a token whose account does not exist. */
function followsOthers({ object }: Change): boolean {
  return (
    isKind(object, ...BINDINGS) || (isKind(object, "Secret") && object.type === "kubernetes.io/service-account-token")
  );
}

export function applySteps(stage: string, changes: readonly Change[]): Step[] {
  const writes = changes.filter(({ write }) => write);
  const removals = [...new Set(writes.flatMap(({ predecessors = [] }) => predecessors))];
  const waves = [writes.filter((change) => !followsOthers(change)), writes.filter(followsOthers)].filter(
    (wave) => wave.length > 0,
  );
  return [
    ...(removals.length > 0 ? [{ type: "delete" as const, removals, withPods: true }] : []),
    ...waves.map((wave) => ({ type: "apply" as const, stage, changes: wave })),
  ];
}

export function awaitSteps(changes: readonly Change[]): Step[] {
  const judged = changes.filter(isJudged);
  return judged.length > 0 ? [{ type: "await", changes: judged }] : [];
}
