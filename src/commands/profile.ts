// The profile of a deploy. Every other profile starts from it, so a new default reaches them all.

import { alreadyBrokenCheck } from "../engine/checks/already-broken.ts";
import { dependenciesCheck } from "../engine/checks/dependencies.ts";
import { missedFilesCheck } from "../engine/checks/missed-files.ts";
import { leftNamespaceCheck } from "../engine/checks/namespaces.ts";
import { overlapCheck } from "../engine/checks/overlaps.ts";
import { pausedByHandCheck, respectPauses } from "../engine/checks/pauses.ts";
import { routingCheck } from "../engine/checks/routing.ts";
import { handMadeCheck, otherAppliersCheck } from "../engine/checks/takeovers.ts";
import { spareOccupied } from "../engine/occupants.ts";
import { stopPredecessors } from "../engine/predecessors.ts";
import type { Check, OnFailure, Profile, Transform } from "../engine/profile.ts";
import { definitionsOf, emptyReads, lookUp, toLookUp } from "../engine/read.ts";
import { settingsOf } from "../model/annotations.ts";
import { isHook, runsOn } from "../model/helm-hooks.ts";
import { groupKindOf } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import { secretValuesOf } from "../model/secret-values.ts";
import { markConfig, prepareMarks } from "../plan/config-mark.ts";
import { placeHooks, withPasswordsKept, withSecondRuns } from "../plan/helm-hooks.ts";
import { STANDARD_ORDER } from "../plan/order.ts";
import { wrongInputProblems } from "../plan/renames.ts";
import { typesDefinedBy } from "../plan/resolve.ts";
import { stageOf } from "../plan/stages.ts";
import type { ApplyPolicy, Desired } from "../plan/types.ts";
import type { Ledger } from "../release/ledger.ts";
import { rollout } from "../strategies/rollout.ts";
import { checkOutsiders } from "../strategies/versions/outsiders.ts";
import { isSameApp, isVersioned, switchesOf } from "../strategies/versions/switches.ts";
import { configToCopy, versionDeployments, wantsVersioning } from "../strategies/versions/transform.ts";
import type { CheckOptions, VerdictOptions } from "./options.ts";
import { trafficCheck } from "./release/traffic-check.ts";
import { onFailureOf, policyOf, waitOptionsOf } from "./validate.ts";

const helmHooks: Transform = {
  name: "helm-hooks",
  async beforeRead(desired, ledger) {
    const isInstall = desired.some(isHook) ? await ledger.installTest?.(desired) : undefined;
    if (!isInstall) return { desired };
    const notRunIn = await ledger.passedDeployId?.();
    const { desired: all, problems } = withSecondRuns(desired);
    const placed = placeHooks(all, (hook) =>
      ["pre-", "post-"].map((when) => when + (isInstall(hook) ? "install" : "upgrade")),
    );
    const isUpgradeOnly = (one: Desired): boolean => isHook(one) && !runsOn(one, "install");
    return { desired: placed.map((one) => (isUpgradeOnly(one) ? { ...one, notRunIn } : one)), problems };
  },
  afterRead: (desired, state) => ({ desired: withPasswordsKept(desired, state) }),
};

const versions: Transform = {
  name: "versions",
  async beforeRead(desired, ledger, session) {
    if (!desired.some(wantsVersioning)) return { desired };
    const reads = emptyReads();
    const [{ salt }] = await Promise.all([
      ledger.open(desired),
      lookUp(session, reads, configToCopy(desired).map(toLookUp), { whole: true }),
    ]);
    session.redactor.learn([...reads.live.values()].flatMap(secretValuesOf));
    return versionDeployments(desired, salt, reads.live);
  },
};

const configMarks: Transform = {
  name: "config-marks",
  whileReading: prepareMarks,
  afterRead: (desired, state) => ({ desired: markConfig(desired, state) }),
};

/** A CRD may ask, with krane's annotation, for its instances to be ready before any pod starts. */
const predeployed: Transform = {
  name: "predeployed",
  async afterRead(desired, { inventory }, session) {
    const changed = desired.filter(({ key, digest }) => inventory.get(key)?.good !== digest);
    const definitions = await definitionsOf(session, changed);
    const own = new Map(
      desired.flatMap(({ object }) => typesDefinedBy(object).map((type) => [groupKindOf(type), object] as const)),
    );
    const placed = (one: Desired): Desired => {
      const crd = own.get(groupKindOf(one.type)) ?? definitions.get(one.key);
      return crd && settingsOf(crd).predeployed && stageOf(one) === "main"
        ? { ...one, stage: "config", weight: 1 }
        : one;
    };
    return { desired: desired.map(placed) };
  },
};

const TRANSFORMS = [helmHooks, versions, configMarks, predeployed];

/** The transforms of a deploy, apart from those that are named. */
export function transformsWithout(...names: readonly string[]): Transform[] {
  return TRANSFORMS.filter(({ name }) => !names.includes(name));
}

/** Refuses a switch of traffic that something outside the manifests would spoil. */
const outsidersCheck: Check = async (_session, { changes, removals }, { outsiders }) => {
  const switches = switchesOf(changes, removals).filter(({ to }) => isVersioned(to.toApply));
  const lists = [...new Set(switches.map(({ to }) => to.toApply.metadata.namespace))].flatMap((namespace) =>
    [TYPES.Service, TYPES.HorizontalPodAutoscaler, TYPES.Deployment].map((type) => outsiders.ofType(type, namespace)),
  );
  return checkOutsiders(switches, changes, (await Promise.all(lists)).flat());
};

const wrongInputCheck: Check = (_session, { changes, removals }) => ({
  doubts: wrongInputProblems(changes, removals),
});

const CHECKS = {
  handMade: handMadeCheck,
  otherAppliers: otherAppliersCheck,
  outsiders: outsidersCheck,
  traffic: trafficCheck(false),
  // A Deployment that is in the way of its own versions is the business of the check of outsiders.
  overlap: overlapCheck(isSameApp),
  routing: routingCheck("refuse"),
  alreadyBroken: alreadyBrokenCheck,
  pausedByHand: pausedByHandCheck(isSameApp),
  wrongInput: wrongInputCheck,
  missedFiles: missedFilesCheck,
  leftNamespace: leftNamespaceCheck,
  dependencies: dependenciesCheck,
} satisfies Record<string, Check>;

/** The checks of a deploy, with those that are named replaced or turned off. */
export function checksWith(own: Partial<Record<keyof typeof CHECKS, Check | "off">>): Check[] {
  return Object.values({ ...CHECKS, ...own }).filter((check) => check !== "off");
}

export function deployProfile(
  ledger: Ledger,
  options: ApplyPolicy & VerdictOptions & CheckOptions & { onFailure?: OnFailure },
): Profile {
  return {
    ledger,
    policy: policyOf(options),
    waits: waitOptionsOf(options),
    transforms: TRANSFORMS,
    revisers: [respectPauses, stopPredecessors, spareOccupied],
    strategies: [rollout],
    checks: checksWith({ traffic: trafficCheck(options.skipChecks) }),
    order: STANDARD_ORDER,
    recovery: { onFailure: onFailureOf(options.onFailure), onInterrupt: "pause" },
  };
}
