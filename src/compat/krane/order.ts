// krane's order: the priority kinds one at a time, and then everything else as in any deploy.
import { settingsOf } from "../../model/annotations.ts";
import { isCustom, isKind } from "../../model/kinds.ts";
import { groupKindOf } from "../../model/object.ts";
import { ROLLOUT_CONDITIONS } from "../../model/rollout-conditions.ts";
import { holdsData } from "../../plan/removals.ts";
import { stageOf } from "../../plan/stages.ts";
import { applySteps, awaitSteps } from "../../plan/step-builders.ts";
import { planGroup } from "../../plan/steps.ts";
import type { ApplyPolicy, Change, Group, Removal, Step } from "../../plan/types.ts";
import { groupBy } from "../../util/data.ts";
import type { Definitions } from "./checks.ts";

export const PREDEPLOY = "predeploy";

export type KraneGroup = Group & { predeployed: number };

/** The default of `--global-timeout`. */
const DEFAULT_TIMEOUT = 300_000;

const OTHER_CONFIG = "other config";
const CUSTOM = "custom";
const TASKS = "Pod";
const ORDER = [
  "ResourceQuota",
  OTHER_CONFIG,
  "NetworkPolicy.networking.k8s.io",
  "ConfigMap",
  "PersistentVolumeClaim",
  "ServiceAccount",
  "Role.rbac.authorization.k8s.io",
  "RoleBinding.rbac.authorization.k8s.io",
  "Secret",
  CUSTOM,
  TASKS,
];

/** An entry of ORDER, or undefined for what is not predeployed. */
function priorityOf(change: Change, definitions: Definitions): string | undefined {
  const { object, key, settings } = change;
  if (settings.stage === "before") return TASKS;
  if (settings.stage === "main" || settings.stage === "after") return undefined;
  if (isCustom(object)) {
    const predeployed = definitions.get(key)?.metadata.annotations?.["krane.shopify.io/predeployed"] ?? "true";
    return predeployed === "true" || settings.stage ? CUSTOM : undefined;
  }
  if (ORDER.includes(groupKindOf(object))) return groupKindOf(object);
  return stageOf(change) === "config" ? OTHER_CONFIG : undefined;
}

/** Custom kinds go in the order of their CRDs' names. */
function wavesOf(changes: readonly Change[], definitions: Definitions): Change[][] {
  const byPriority = groupBy(changes, (change) => priorityOf(change, definitions));
  return ORDER.flatMap((priority) => {
    const wave = byPriority.get(priority) ?? [];
    if (priority !== CUSTOM) return [wave];
    const kinds = groupBy(wave, ({ type }) => `${type.plural}.${type.group}`);
    return [...kinds].toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, ofKind]) => ofKind);
  });
}

/** `replace-force` deletes and creates on every deploy. What holds data is changed in place, if it can be. */
export function withMethod(change: Change, claimOwners: ReadonlySet<string>): Change {
  const { live, settings } = change;
  if (settings.deployMethod !== "replace-force" || !live || holdsData(live, claimOwners)) return change;
  return { ...change, action: "replaced", write: true, reason: "its deploy method is replace-force" };
}

/** With no `--global-timeout`, its default is the limit of each object that has no longer one of its own. */
export function withDefaultTimeout(change: Change, definitions: Definitions): Change {
  const { object, key, settings } = change;
  if (isKind(object, "Deployment.apps", "StatefulSet.apps", "Job.batch", "Pod", "Service")) return change;
  const crd = definitions.get(key);
  const timeout = settings.timeout ?? (crd && settingsOf(crd).instanceTimeout) ?? DEFAULT_TIMEOUT;
  return { ...change, settings: { ...settings, timeout } };
}

/** Without `definitions` nothing is predeployed, as in global-deploy. */
export function planKraneGroup(
  changes: readonly Change[],
  removals: readonly Removal[],
  rules: ApplyPolicy,
  definitions?: Definitions,
): KraneGroup {
  const waves = definitions ? wavesOf(changes, definitions) : [];
  const early = new Set(waves.flat());
  // krane would not have waited for these at all, so they may well need a workload before they can be ready.
  const isJudgedLater = ({ object, key, settings }: Change): boolean =>
    isCustom(object) && !settings.stage && !definitions?.get(key)?.metadata.annotations?.[ROLLOUT_CONDITIONS];
  const later = [...early].filter(isJudgedLater).map((one): Change => ({ ...one, write: false, stage: "main" }));
  const rest = changes.filter((change) => !early.has(change));
  const unverified = (removal: Removal): Removal => ({
    ...removal,
    keep: removal.keep ?? "nothing is pruned with --no-verify-result",
  });
  const main = planGroup([...rest, ...later], rules.wait === false ? removals.map(unverified) : removals, rules);
  const predeploy = waves.flatMap((wave) => [
    ...applySteps(PREDEPLOY, wave),
    ...awaitSteps(wave.filter((change) => !isJudgedLater(change))),
  ]);
  // A phase begins even when it has nothing to write, so that its number and its metrics do not come and go.
  const begin = (stage: string): Step => ({ type: "apply", stage, changes: [] });
  const steps = [...(early.size > 0 ? [begin(PREDEPLOY)] : []), ...predeploy, begin("main"), ...main.steps];
  return { changes: [...early, ...rest], removals: main.removals, steps, predeployed: early.size };
}
