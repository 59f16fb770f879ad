// Node ports, addresses and hosts that only one object can have. Pruning comes last, so a renamed object meets its
// predecessor, which still holds them.
import { settingsOf } from "../model/annotations.ts";
import { isKind } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { itemsAt, numberAt, textAt } from "../util/data.ts";
import type { ApplyPolicy, Change, Removal } from "./types.ts";

function exclusivesOf(object: KubeObject): string[] {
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
