// How a krane deploy differs from tiderun's own.

import { randomBytes } from "node:crypto";
import type { Allowances } from "../../commands/options.ts";
import { checksWith, deployProfile, transformsWithout } from "../../commands/profile.ts";
import { overlapCheck } from "../../engine/checks/overlaps.ts";
import { routingCheck } from "../../engine/checks/routing.ts";
import { claimOwnersAmong } from "../../engine/claim-owners.ts";
import { spareOccupied } from "../../engine/occupants.ts";
import { stopPredecessors } from "../../engine/predecessors.ts";
import type { Check, OnFailure, Profile, Reviser, Transform } from "../../engine/profile.ts";
import { healthAlone } from "../../health/assess.ts";
import type { Session } from "../../kube/runtime.ts";
import { nameOf } from "../../model/object.ts";
import { STANDARD_ORDER } from "../../plan/order.ts";
import type { TakeoverOptions } from "../../plan/takeover.ts";
import type { Change, Desired } from "../../plan/types.ts";
import { watchPeriod } from "../../strategies/observing.ts";
import { type Definitions, type Labels, liveProblems } from "./checks.ts";
import { kraneLedger } from "./ledger.ts";
import { withConfigStamps, withLastApplied } from "./marks.ts";
import type { KraneOptions } from "./options.ts";
import { priorityKindsFirst, withDefaultTimeout, withMethod } from "./order.ts";
import { keptByKrane } from "./removals.ts";

export type KraneFacts = {
  desired: readonly Desired[];
  definitions: Definitions;
  /** The namespace has keys for a secrets.ejson, and the deploy was given none. */
  lacksEjson: boolean;
  /** False when part of the input could not be read, so that whatever it describes would look unwanted. */
  isWhole: boolean;
};

export type KraneProfileOptions = KraneOptions &
  Pick<Allowances, "prune" | "pruneData" | "adopt"> & {
    global?: boolean;
    selector?: Labels;
    /** Unlike a release's, its default is `keep`. */
    onFailure?: OnFailure;
  };

const JOB_PASSES_AFTER = 5000;

/** Reports each object's status as krane does, and keeps on the objects what the next deploy needs to know. */
function kraneMarks({ definitions }: KraneFacts, { onMilestone }: KraneProfileOptions): Transform {
  return {
    name: "krane-marks",
    afterRead(all, { live }, session) {
      for (const { key, object, settings } of all) {
        const found = live.get(key);
        session.emit({
          type: "note",
          message: `${nameOf(object)}: ${found ? healthAlone(found, settings).detail : "not found"}`,
        });
      }
      onMilestone?.({ type: "preparing", step: "validate_resources" });
      const desired = withConfigStamps(all.map(withLastApplied), live, randomBytes(8).toString("hex"));
      return {
        desired,
        problems: liveProblems(
          desired.filter(({ dormant }) => !dormant),
          live,
          definitions,
        ),
      };
    },
  };
}

function kraneMethods({ definitions }: KraneFacts, { timeout }: KraneProfileOptions): Reviser {
  return async (session, { changes, removals }) => {
    const forced = changes.flatMap(({ settings, live }) =>
      settings.deployMethod === "replace-force" && live ? [live] : [],
    );
    const claimOwners = await claimOwnersAmong(session, forced);
    const revised = changes.map((change) => withMethod(change, claimOwners));
    return {
      changes: timeout === undefined ? revised.map((change) => withDefaultTimeout(change, definitions)) : revised,
      removals,
    };
  };
}

function kubectlCommandFor({ settings: { deployMethod } }: Change): TakeoverOptions["like"] {
  return deployMethod === "replace" || deployMethod === "replace-force" ? "replace" : "apply";
}

/** Has each change keep or remove other writers' fields as a kubectl command would. */
function writingLike(commandFor: typeof kubectlCommandFor): Reviser {
  return async (_session, { changes, removals }) => ({
    changes: changes.map((change) => ({ ...change, takeover: { like: commandFor(change) } })),
    removals,
  });
}

/** The same check, with its problems as warnings. krane has no such check, so pipelines that it passes may fail it. */
function onlyWarning(check: Check): Check {
  return async (...args) => {
    const { problems = [], warnings = [], ...rest } = await check(...args);
    return { ...rest, warnings: [...problems, ...warnings] };
  };
}

export function kraneProfile(session: Session, facts: KraneFacts, options: KraneProfileOptions): Profile {
  const { global, selector, prune, onFailure = "keep" } = options;
  const ledger = kraneLedger(session, { global, selector, prunes: prune !== false && facts.isWhole });
  // kubectl's apply wins over every other writer, and pipelines count on it.
  const { waits, ...profile } = deployProfile(ledger, { ...options, onFailure, forceConflicts: true });
  const definitions = global ? undefined : facts.definitions;
  return {
    ...profile,
    waits: {
      ...waits,
      health: {
        ...waits.health,
        jobPassesAfter: JOB_PASSES_AFTER,
        requiresAddress: true,
        toleratesRoutingFaults: true,
      },
      waitForAll: onFailure === "keep",
    },
    transforms: [...transformsWithout("versions", "config-marks", "predeployed"), kraneMarks(facts, options)],
    keep: (live) => keptByKrane(live, facts, profile.policy),
    revisers: [kraneMethods(facts, options), writingLike(kubectlCommandFor), spareOccupied],
    strategies: [watchPeriod],
    checks: checksWith({
      otherAppliers: "off",
      outsiders: "off",
      traffic: "off",
      overlap: onlyWarning(overlapCheck()),
      routing: routingCheck("warn"),
      alreadyBroken: "off",
      pausedByHand: "off",
      wrongInput: "off",
      missedFiles: "off",
      leftNamespace: "off",
    }),
    order: [...(definitions ? [priorityKindsFirst(definitions)] : []), ...STANDARD_ORDER],
    recovery: { onFailure, onInterrupt: "keep" },
    undoWith: { order: STANDARD_ORDER, revisers: [stopPredecessors, writingLike(() => "apply")] },
  };
}
