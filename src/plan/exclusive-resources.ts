// Ports, addresses, hosts and claims that only one object can have. Pruning comes last, so a renamed object meets its
// predecessor, which still holds them.
import { settingsOf } from "../model/annotations.ts";
import { isKind, isWorkload } from "../model/kinds.ts";
import { VERSION_OF } from "../model/marks.ts";
import { keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { containersOf, referencesOf, templateOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { at, itemsAt, numberAt, textAt } from "../util/data.ts";
import type { ApplyPolicy, Change, Live, Removal } from "./types.ts";

export const OPENSHIFT_ROUTE = "Route.route.openshift.io";

function exclusivesOf(object: KubeObject): string[] {
  const host = isKind(object, OPENSHIFT_ROUTE) && textAt(object, "spec", "host");
  if (host) return [`the host ${host}${textAt(object, "spec", "path") ?? ""}`];
  if (isKind(object, "Ingress.networking.k8s.io")) {
    return itemsAt(object, "spec", "rules").map((rule) => `the host ${textAt(rule, "host") ?? "*"}`);
  }
  if (!isKind(object, "Service")) return [];
  const ports = [
    ...itemsAt(object, "spec", "ports").map((port) => numberAt(port, "nodePort")),
    numberAt(object, "spec", "healthCheckNodePort"),
  ];
  const addresses = ["clusterIP", "loadBalancerIP"]
    .map((field) => textAt(object, "spec", field))
    .filter((address) => address && address !== "None");
  return [
    ...ports.filter(Boolean).map((port) => `node port ${port}`),
    ...addresses.map((address) => `the address ${address}`),
  ];
}

/** The host ports and single-writer claims that a workload's pods hold. `live` has the claims that they use. */
export function heldByPods(workload: KubeObject, live: Live): string[] {
  const onHost = at(templateOf(workload), "spec", "hostNetwork") === true;
  const ports = containersOf(workload)
    .flatMap((container) => itemsAt(container, "ports"))
    .flatMap(({ hostPort, containerPort, protocol = "TCP" }) => {
      const port = onHost ? containerPort : hostPort;
      return typeof port === "number" && port > 0 ? [`host port ${port}/${String(protocol)}`] : [];
    });
  const claims = referencesOf(workload).flatMap(({ kind, name }) => {
    const modes = at(
      live.get(keyOf({ group: "", kind, namespace: workload.metadata.namespace, name })),
      "spec",
      "accessModes",
    );
    const isShared = Array.isArray(modes) && modes.some((mode) => String(mode).endsWith("Many"));
    return kind === "PersistentVolumeClaim" && !isShared ? [`the single-writer claim ${name}`] : [];
  });
  return [...ports, ...claims];
}

export type Clash = { removal: Removal; over: string };

export function clashesOf({ object }: Change, removals: readonly Removal[]): Clash[] {
  const wanted = exclusivesOf(object);
  if (wanted.length === 0) return [];
  return removals.flatMap((removal) => {
    const over = exclusivesOf(removal.live).find((held) => wanted.includes(held));
    return over ? [{ removal, over }] : [];
  });
}

/** Whether the change may delete `current`, which is the live object or one that it cannot stand beside. */
export function mayReplace({ settings }: Change, policy: ApplyPolicy, current: KubeObject): boolean {
  if (settings.replace ?? settings.deployMethod === "replace-force") return true;
  return policy.mayReverseReplace === true && settingsOf(current).replace === true;
}

export function resolveClashes(change: Change, clashes: readonly Clash[], policy: ApplyPolicy): Change | Problem {
  const obstacle = clashes.find(({ removal }) => removal.keep ?? !mayReplace(change, policy, removal.live));
  if (!obstacle) return { ...change, deferred: true, predecessors: clashes.map(({ removal }) => removal.key) };
  const { removal, over } = obstacle;
  return {
    code: "predecessor-clash",
    ...locationOf(change),
    message: `it needs ${over}, which ${nameOf(removal.id)} holds until it is pruned, after this deploy has passed`,
    hint: removal.keep
      ? `${nameOf(removal.id)} stays because ${removal.keep}.`
      : `Annotate the new object with tiderun.dev/replace: "true" to delete ${nameOf(removal.id)} first, with a short gap in service.`,
  };
}

/** The workloads that are being removed, and whose pods hold something that this new workload's need. */
export function podClashesOf(
  { toApply, live: running }: Pick<Change, "toApply" | "live">,
  removals: readonly Removal[],
  claims: Live,
): Clash[] {
  const hasPods = (workload: KubeObject): boolean => isWorkload(workload) && at(workload, "spec", "replicas") !== 0;
  const needed = !running && hasPods(toApply) ? heldByPods(toApply, claims) : [];
  return removals.flatMap((removal) => {
    const { live } = removal;
    // The versions of one Deployment have to run side by side, so stopping one is no way out.
    const isRival =
      needed.length > 0 &&
      hasPods(live) &&
      [toApply, live].every(({ metadata }) => !metadata.annotations?.[VERSION_OF]);
    const isShared = (held: string): boolean =>
      held.startsWith("host port") || live.metadata.namespace === toApply.metadata.namespace;
    const over = isRival && heldByPods(live, claims).find((held) => needed.includes(held) && isShared(held));
    return over ? [{ removal, over }] : [];
  });
}
