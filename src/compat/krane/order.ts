// krane's order: the priority kinds one at a time, and then everything else as in any deploy.
import { settingsOf } from "../../model/annotations.ts";
import { isCustom, isKind } from "../../model/kinds.ts";
import { groupKindOf, type Key } from "../../model/object.ts";
import { ROLLOUT_CONDITIONS } from "../../model/rollout-conditions.ts";
import { type ClaimOwners, holdsData } from "../../plan/data-owners.ts";
import { type OrderRule, type Slot, slotIn } from "../../plan/slots.ts";
import { stageOf } from "../../plan/stages.ts";
import type { Change } from "../../plan/types.ts";
import { groupBy } from "../../util/data.ts";
import type { Definitions } from "./checks.ts";

export const PREDEPLOY = "predeploy";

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
  const stage = settings.stage ?? change.stage;
  if (stage === "before") return TASKS;
  if (stage === "main" || stage === "after") return undefined;
  if (isCustom(object)) {
    const predeployed = definitions.get(key)?.metadata.annotations?.["krane.shopify.io/predeployed"] ?? "true";
    return predeployed === "true" || settings.stage ? CUSTOM : undefined;
  }
  if (ORDER.includes(groupKindOf(object))) return groupKindOf(object);
  return stageOf(change) === "config" ? OTHER_CONFIG : undefined;
}

/** Custom kinds go in the order of their CRDs' names, and Helm hooks by their weights. */
export function priorityWaves(changes: readonly Change[], definitions: Definitions): Change[][] {
  const byPriority = groupBy(changes, (change) => priorityOf(change, definitions));
  return ORDER.flatMap((priority) => {
    const wave = byPriority.get(priority) ?? [];
    if (priority === TASKS)
      return [...groupBy(wave, ({ weight = 0 }) => weight)].toSorted(([a], [b]) => a - b).map(([, alike]) => alike);
    if (priority !== CUSTOM) return [wave];
    const kinds = groupBy(wave, ({ type }) => `${type.plural}.${type.group}`);
    return [...kinds].toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, ofKind]) => ofKind);
  });
}

/** `replace-force` deletes and creates on every deploy. What holds data is changed in place, if it can be. */
export function withMethod(change: Change, claimOwners: ClaimOwners): Change {
  const { live, settings } = change;
  if (settings.deployMethod !== "replace-force" || change.dormant || !live || holdsData(live, claimOwners))
    return change;
  return { ...change, action: "replaced", write: true, reason: "its deploy method is replace-force" };
}

/** With no `--global-timeout`, its default is the limit of each object that has no longer one of its own. */
export function withDefaultTimeout(change: Change, definitions: Definitions): Change {
  const { object, key, settings } = change;
  if (isKind(object, "Deployment.apps", "StatefulSet.apps", "Job.batch", "Pod")) return change;
  const crd = definitions.get(key);
  const timeout = settings.timeout ?? (crd && settingsOf(crd).instanceTimeout) ?? DEFAULT_TIMEOUT;
  return { ...change, settings: { ...settings, timeout } };
}

export function priorityKindsFirst(definitions: Definitions): OrderRule {
  // krane would not have waited for these at all, so they may well need a workload before they can be ready.
  const isJudgedLater = ({ object, key, settings }: Change): boolean =>
    isCustom(object) && !settings.stage && !definitions.get(key)?.metadata.annotations?.[ROLLOUT_CONDITIONS];
  return {
    place: (changes) =>
      priorityWaves(changes, definitions).flatMap((wave, weight) =>
        wave.map((change): [Key, Slot] => [
          change.key,
          {
            ...slotIn("config", weight),
            stage: PREDEPLOY,
            awaitWithMain: isJudgedLater(change),
            alwaysAwaited: !isJudgedLater(change),
          },
        ]),
      ),
  };
}
