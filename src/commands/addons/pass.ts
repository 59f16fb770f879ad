// One pass over the folder: the pipeline, with a component for each add-on.

import { overlapCheck } from "../../engine/checks/overlaps.ts";
import { pausedByHandCheck, respectPauses } from "../../engine/checks/pauses.ts";
import { spareOccupied } from "../../engine/occupants.ts";
import { stopPredecessors } from "../../engine/predecessors.ts";
import type { Check, Input, Profile, Transform } from "../../engine/profile.ts";
import { type ComponentResult, type PipelineResult, resultOf } from "../../engine/result.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import type { Emit } from "../../model/events.ts";
import { keyOf } from "../../model/object.ts";
import type { Outcome, ResourceResult } from "../../model/result.ts";
import type { ApplyPolicy } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { digestOfAll } from "../../release/revisions.ts";
import { areVersions, withVersionedSelectors } from "../../strategies/addon-versions.ts";
import { watchPeriod } from "../../strategies/observing.ts";
import type { VerdictOptions } from "../options.ts";
import { checksWith, deployProfile, transformsWithout } from "../profile.ts";
import type { PartialResult } from "../session.ts";
import { splitByAddon, withModes } from "./components.ts";
import { addonsLedger } from "./ledger.ts";
import { adoptVersions, stopBlockingVersions } from "./versions.ts";

/** `digest` is of the add-on's manifests. `rollback` is the outcome of putting it back, when that was tried. */
export type AddonResult = { name: string; digest: string; outcome: Outcome; rollback?: Outcome };

/** Whether to leave an add-on alone in this pass. */
export type Skips = (name: string, digest: string) => boolean;

const versionedSelectors: Transform = {
  name: "addon-versions",
  afterRead(all, { live }, session) {
    const { desired, warnings } = withVersionedSelectors(all, live);
    warnOf(session, warnings);
    return { desired };
  },
};

const modes: Transform = { name: "addon-modes", afterRead: (desired, { live }) => withModes(desired, live) };

const wrongFolderCheck: Check = (_session, planned, { state: { inventory } }) => {
  const addons = splitByAddon(planned, inventory);
  const removed = addons.filter(({ changes, removals }) => changes.length === 0 && removals.some(({ keep }) => !keep));
  const keepsAny = addons.some(
    ({ changes, removals }) =>
      changes.length > 0 && (removals.length > 0 || changes.some(({ key }) => inventory.has(key))),
  );
  if (removed.length < 2 || keepsAny) return {};
  const message = `this folder has none of the recorded add-ons, so all ${removed.length} would be deleted`;
  return {
    doubts: [{ code: "needs-confirmation", message, hint: "Check the folder. If this is what you mean, add --yes." }],
  };
};

/** Words one add-on's events. Stages and revisions mean little while several add-ons are each at their own. */
function emitAs({ emit }: Session, addon: string): Emit {
  return (event) => {
    if (event.type === "rolling-back") emit({ type: "note", message: `the add-on ${addon} failed` });
    else if (event.type !== "stage" && event.type !== "planned") emit(event);
  };
}

export function addonsProfile(
  session: ReleaseSession,
  options: ApplyPolicy & VerdictOptions,
  { encrypted }: Input,
  willRun: boolean,
  skips?: Skips,
): Profile {
  const profile = deployProfile(addonsLedger(session, willRun, encrypted), options);
  return {
    ...profile,
    transforms: [versionedSelectors, ...transformsWithout("versions"), modes],
    revisers: [respectPauses, adoptVersions(profile.policy), stopBlockingVersions, stopPredecessors, spareOccupied],
    strategies: [watchPeriod],
    checks: checksWith({
      outsiders: "off",
      traffic: "off",
      overlap: overlapCheck(areVersions),
      pausedByHand: pausedByHandCheck(areVersions),
      wrongInput: wrongFolderCheck,
    }),
    split: (planned, { inventory }) =>
      splitByAddon(planned, inventory).filter(({ name, changes }) => !skips?.(name, digestOfAll(changes))),
    emitFor: (addon) => emitAs(session, addon),
    recovery: { onFailure: "rollback", onInterrupt: "keep", describe: (addon) => `the add-on ${addon}` },
    onRollback(addon, { outcome }) {
      const ending = outcome === "succeeded" ? "is back as it was" : "could not be put back";
      session.emit({ type: "note", message: `the add-on ${addon} ${ending}` });
    },
    undoWith: { revisers: [stopBlockingVersions, stopPredecessors] },
  };
}

/** What became of an add-on's objects, after its rollback if it had one. */
function finalResources({ resources, rollback }: ComponentResult): ResourceResult[] {
  const undone = new Map(
    rollback?.resources.filter(({ action }) => action !== "unchanged").map((one) => [keyOf(one), one]),
  );
  return resources.map((resource) => {
    const after = undone.get(keyOf(resource));
    return after
      ? { ...after, ...(resource.state === "failed" && { state: resource.state, detail: resource.detail }) }
      : resource;
  });
}

export function passResult({ attempt, components }: PipelineResult): PartialResult<{ addons: AddonResult[] }> {
  const { outcome, revision, problems } = resultOf({ attempt, components });
  return {
    outcome: components.some(({ rollback }) => rollback?.outcome === "unknown") ? "unknown" : outcome,
    revision,
    resources: components.flatMap(finalResources),
    problems: [...problems, ...components.flatMap(({ rollback }) => rollback?.problems ?? [])],
    addons: components.map((one) => ({
      name: one.name,
      digest: digestOfAll(one.changes),
      outcome: one.outcome,
      rollback: one.rollback?.outcome,
    })),
  };
}
