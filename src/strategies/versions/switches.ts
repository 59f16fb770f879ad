// Works out, from the live objects alone, where traffic is and where it should go. So any command can go on from
// wherever another stopped.
import { canaryMarkOf } from "../../model/canary.ts";
import { isKind } from "../../model/kinds.ts";
import { ACTIVE, PREVIEW_OF, VERSION, VERSION_OF } from "../../model/marks.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { podLabelsOf, templateOf } from "../../model/pod-template.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import { matches, selectorOf } from "../../model/selector.ts";
import { autoscaledTest, scaleTargetOf, targetPathOf } from "../../plan/autoscalers.ts";
import { changesContent } from "../../plan/config-data.ts";
import { configKeysOf } from "../../plan/config-mark.ts";
import { hasAppliedReplicas } from "../../plan/managers.ts";
import type { Changes } from "../../plan/strategy.ts";
import type { Change, LiveState, Removal } from "../../plan/types.ts";
import { at, fieldsAt, groupBy, numberAt, withValue } from "../../util/data.ts";

export type TrafficSwitch = {
  /** The Deployment that should have the traffic. It has no version when blue-green is being given up. */
  to: Change;
  /** Its other live versions, those among them that have traffic now, and the one that it takes over from. */
  others: Removal[];
  serving: Removal[];
  from?: Removal;
  /** The canaries among the others that never got all of the traffic. */
  abandoned: Removal[];
  /** The Services that will select it, apart from the preview. */
  services: Change[];
  /** Autoscalers and disruption budgets. */
  dependents: Change[];
};

export const TEMPLATE_HASH = "pod-template-hash";

export function isVersioned({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[VERSION_OF] !== undefined;
}

function appOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.annotations?.[VERSION_OF] ?? metadata.name}`;
}

/** Whether two Deployments are a version and the plain Deployment of its name, or two versions of one. */
export function isSameApp(a: KubeObject, b: KubeObject): boolean {
  return [a, b].some(isVersioned) && a.kind === b.kind && appOf(a) === appOf(b);
}

export function selectsPodsOf(selecting: KubeObject | undefined, deployment: KubeObject): boolean {
  if (!selecting || selecting.metadata.namespace !== deployment.metadata.namespace) return false;
  const selector = selectorOf(selecting);
  const rest = selector?.filter(({ key }) => key !== TEMPLATE_HASH);
  // Only a Deployment with no version is ever singled out by its ReplicaSet's hash.
  return matches(rest, podLabelsOf(deployment)) && !(rest?.length !== selector?.length && isVersioned(deployment));
}

export function isOwnServiceOf(service: KubeObject, version: KubeObject): boolean {
  return isKind(service, "Service") && isVersioned(service) && selectsPodsOf(service, version);
}

/** A Service as it would be if it selected every version. */
export function withoutVersion(service: KubeObject): KubeObject {
  const { [VERSION]: _version, [TEMPLATE_HASH]: _hash, ...selector } = fieldsAt(service, "spec", "selector");
  return withValue(service, ["spec", "selector"], selector);
}

export function switchesOf(changes: readonly Change[], removals: readonly Removal[]): TrafficSwitch[] {
  const deployments = removals.filter(({ live, isForeign }) => isKind(live, "Deployment.apps") && !isForeign);
  const leaving = groupBy(deployments, ({ live }) => appOf(live));
  return changes.flatMap((to): TrafficSwitch[] => {
    if (!isKind(to.toApply, "Deployment.apps") || to.action === "kept") return [];
    const versions = leaving.get(appOf(to.toApply)) ?? [];
    const isActive = to.live?.metadata.annotations?.[ACTIVE] === "true";
    if (versions.length === 0 && (isActive || !isVersioned(to.toApply))) return [];

    const routing = changes.filter(
      ({ toApply }) => isKind(toApply, "Service") && toApply.metadata.annotations?.[PREVIEW_OF] === undefined,
    );
    const services = routing.filter(({ toApply }) => selectsPodsOf(toApply, to.toApply));
    // A rollback's plan has every live version. One that it did not write gets traffic only if it had it before.
    const wasReplaced =
      to.live?.metadata.annotations?.[ACTIVE] === "draining" &&
      versions.some(({ live }) => live.metadata.annotations?.[ACTIVE] === "true");
    if (to.untouched && isVersioned(to.toApply) && services.length === 0 && !isActive && !wasReplaced) return [];
    const liveServices = services.flatMap(({ live }) => live ?? []);
    const hasTraffic = ({ live }: Removal): boolean =>
      liveServices.length > 0
        ? liveServices.some((service) => selectsPodsOf(service, live))
        : !isActive && (live.metadata.annotations?.[ACTIVE] === "true" || !isVersioned(live));
    // A Deployment that was renamed is known by the Services that pass from it.
    const isFormerName = (removal: Removal): boolean =>
      liveServices.length > 0 &&
      hasTraffic(removal) &&
      !changes.some(({ toApply }) => isKind(toApply, "Deployment.apps") && appOf(toApply) === appOf(removal.live));
    const others = [...versions, ...(isVersioned(to.toApply) ? deployments.filter(isFormerName) : [])];
    const isShared = (canary: Removal): boolean =>
      liveServices.some((service) =>
        [to.live, ...others.map(({ live }) => live)].some(
          (other) => other && other !== canary.live && selectsPodsOf(service, other),
        ),
      );
    const abandoned = others.filter((other) => canaryMarkOf(other.live) && (!hasTraffic(other) || isShared(other)));
    const serving = others.filter((other) => hasTraffic(other) && !abandoned.includes(other));
    const dependents = changes.filter(({ toApply }) =>
      targetPathOf(toApply)
        ? scaleTargetOf(toApply) === to.key
        : isKind(toApply, "PodDisruptionBudget.policy") && selectsPodsOf(toApply, to.toApply),
    );
    return [{ to, others, serving, from: serving[0], abandoned, services, dependents }];
  });
}

export function replicasOf(deployment: KubeObject): number {
  return numberAt(deployment, "spec", "replicas") ?? 1;
}

export function hasReadyPod(deployment: KubeObject): boolean {
  return (numberAt(deployment, "status", "readyReplicas") ?? 0) > 0;
}

/** What the stable version needs for all of the traffic. It may have been shrunk while a canary had some. */
export function stableSizeOf(stable: KubeObject | undefined, canary: KubeObject | undefined): number {
  return Math.max(stable ? replicasOf(stable) : 0, canaryMarkOf(canary)?.stableReplicas ?? 0);
}

/** The new version must stand complete, at the size of the one whose traffic it takes. */
function readied(
  { to: planned, from, abandoned }: TrafficSwitch,
  isAutoscaled: (workload: KubeObject) => boolean,
): Change {
  const to = { ...planned, standby: isVersioned(planned.object) && planned.action === "created" };
  if (!from && !canaryMarkOf(to.live)) return to;
  const complete: Change = {
    ...to,
    differsFromLastGood: true,
    settings: { ...to.settings, requiredRollout: "full", wait: true },
  };
  const count = Math.max(...[to, ...abandoned].map(({ live }) => stableSizeOf(from?.live, live)));
  const declared = at(to.object, "spec", "replicas");
  const isOursToSet = declared !== undefined && !isAutoscaled(to.object);
  if (isOursToSet && (!from || hasAppliedReplicas(from.live))) return complete;
  return {
    ...complete,
    toApply: withValue(to.toApply, ["spec", "replicas"], count),
    keepReplicas: false,
    // A count that was set by hand carries the switch, and then gives way to the manifest's at the next deploy.
    outOfSync: to.outOfSync || (isOursToSet && declared !== count),
    ...(to.live && numberAt(to.live, "spec", "replicas") !== count && { action: "updated", write: true }),
  };
}

/** Config that the serving Deployment still reads under its plain name, and that would change. */
export function contestedConfig(switches: readonly TrafficSwitch[], changes: readonly Change[]): Change[] {
  const read = new Set(
    switches.flatMap(({ to, from }) =>
      from && !isVersioned(from.live) && to.settings.restartOnConfig !== false ? configKeysOf(from.live) : [],
    ),
  );
  return changes.filter(
    ({ key, write, live, toApply }) => write && live && read.has(key) && changesContent(toApply, live),
  );
}

/** Readies each new version for its switch, before the dry run. */
export function prepareSwitches({ changes, removals }: Changes, state: LiveState): Changes & { problems: Problem[] } {
  const switches = switchesOf(changes, removals);
  if (switches.length === 0) return { changes: [...changes], removals: [...removals], problems: [] };
  const isAutoscaled = autoscaledTest(changes, state);
  const ready = new Map(switches.map((one) => [one.to, readied(one, isAutoscaled)]));
  // A version has not left the manifests, so nothing that keeps what has applies to it.
  const replaced = new Set(
    switches.flatMap(({ to, others }) => others.filter(({ live }) => appOf(live) === appOf(to.toApply))),
  );
  const versions = [...replaced];
  for (const removal of removals)
    if (versions.some(({ live }) => isOwnServiceOf(removal.live, live))) replaced.add(removal);

  const problems = contestedConfig(switches, changes).flatMap((config): Problem[] => {
    const reader = changes.find(({ toApply }) => templateOf(toApply) && configKeysOf(toApply).includes(config.key));
    if (!reader) return [];
    const message = `${nameOf(reader.toApply)} needs this change now, but it would also reach the pods that still serve, which have no copy of their own yet`;
    return [
      {
        code: "early-traffic",
        ...locationOf(config),
        message,
        hint: "Turn blue-green on in one deploy, and change this in the next.",
      },
    ];
  });
  return {
    changes: changes.map((change) => ready.get(change) ?? change),
    removals: removals.map((removal) => (replaced.has(removal) ? { ...removal, keep: undefined } : removal)),
    problems,
  };
}
