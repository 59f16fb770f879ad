// The order around a release's own webhooks: a new one follows its server, and a broken one is mended first.

import { CRD, isCustom, isKind, isWorkload } from "../model/kinds.ts";
import { groupOf, type Key, keyOf, type KubeObject } from "../model/object.ts";
import { indexByPodLabels } from "../model/selector.ts";
import { at, groupBy, itemsAt, textAt } from "../util/data.ts";
import { referencedKeysOf } from "./config-mark.ts";
import { denyingWebhookIn, type Rejection, unreachedWebhookIn } from "./parse-api-error.ts";
import { typesDefinedBy } from "./resolve.ts";
import { MAIN, type OrderRule, type Slot } from "./slots.ts";
import { isApiHook, stageOf } from "./stages.ts";
import { type Change, keysOf, type Removal } from "./types.ts";

export function serviceKeysOf(object: KubeObject): Key[] {
  const references = isApiHook(object)
    ? [at(object, "spec", "service"), ...itemsAt(object, "webhooks").map((hook) => at(hook, "clientConfig", "service"))]
    : [at(object, "spec", "conversion", "webhook", "clientConfig", "service")];
  return references.flatMap((service) => {
    const name = textAt(service, "name");
    return name ? [keyOf({ group: "", kind: "Service", namespace: textAt(service, "namespace"), name })] : [];
  });
}

export function groupsHandledBy(object: KubeObject): unknown[] {
  const rules = itemsAt(object, "webhooks").flatMap((hook) => itemsAt(hook, "rules"));
  return [at(object, "spec", "group"), ...rules.flatMap(({ apiGroups }) => apiGroups)];
}

/** The release's Services and workloads that answer these webhook configurations, APIServices or CRDs. */
function serversBehind(
  callers: readonly KubeObject[],
  changes: readonly Change[],
): Record<"services" | "servers", Change[]> {
  const called = new Set(callers.flatMap(serviceKeysOf));
  const services = changes.filter(({ key }) => called.has(key));
  if (services.length === 0) return { services, servers: [] };
  const selectedBy = indexByPodLabels(changes.map(({ object }) => object).filter(isWorkload));
  const serving = new Set(services.flatMap(({ object }) => selectedBy(object)).map(keyOf));
  return { services, servers: changes.filter(({ key }) => serving.has(key)) };
}

/** The webhooks that are being written, the workloads that serve them, and the custom resources that they handle. */
function partiesOf(changes: readonly Change[]): Record<"hooks" | "servers" | "handled", Change[]> {
  const served = changes.filter(
    ({ object, write }) =>
      write && (isApiHook(object) || isKind(object, CRD)) && serversBehind([object], changes).services.length > 0,
  );
  if (served.length === 0) return { hooks: [], servers: [], handled: [] };
  const callers = served.map(({ object }) => object);
  const groups = new Set(callers.flatMap(groupsHandledBy));
  const isEarly = (change: Change): boolean => stageOf(change) !== "after";
  return {
    hooks: served.filter((change) => isApiHook(change.object) && isEarly(change)),
    servers: serversBehind(callers, changes).servers.filter(isEarly),
    handled: changes.filter(
      (change) => isCustom(change.object) && groups.has(groupOf(change.object.apiVersion)) && isEarly(change),
    ),
  };
}

/** Writes a webhook once its server is ready, and the custom resources that it handles after that. */
export const serversBeforeWebhooks: OrderRule = {
  place(changes) {
    const { hooks, handled } = partiesOf(changes);
    return keysOf([...hooks, ...handled]).map((key) => [key, MAIN]);
  },
  edges(changes, slots) {
    const parties = partiesOf(changes);
    const inMain = (some: readonly Change[]): Key[] =>
      keysOf(some).filter((key) => slots.get(key)?.position === MAIN.position);
    const [hooks, handled] = [inMain(parties.hooks), inMain(parties.handled)];
    const late = new Set([...hooks, ...handled]);
    if (late.size === 0) return [];
    return [
      {
        from: inMain(changes).filter((key) => !late.has(key)),
        to: [...late],
        ready: inMain(parties.servers),
        yields: true,
      },
      { from: hooks, to: handled, ready: hooks, yields: true },
    ];
  },
};

/** The changes that could mend a webhook: its configuration, its Services, its servers and what those read. */
function repairsOf(hook: Change, changes: readonly Change[]): Record<"config" | "servers", Change[]> {
  const { services, servers } = serversBehind([hook.object], changes);
  const read = new Set(servers.flatMap(({ object }) => referencedKeysOf(object)));
  return { config: [...services, ...changes.filter(({ key }) => read.has(key))], servers };
}

/** Moves what mends a broken webhook ahead of the first change that the webhook turned down. */
export const repairsBeforeGuarded: OrderRule = {
  place(changes, slots) {
    const blocked = groupBy(
      changes.filter(({ blockedBy }) => blockedBy),
      ({ blockedBy }) => blockedBy,
    );
    return changes.flatMap((hook) => {
      const guarded = blocked.get(hook.key);
      if (!guarded) return [];
      const position =
        guarded.reduce((first, { key }) => Math.min(first, slots.get(key)?.position ?? first), Infinity) - 0.25;
      const { config, servers } = repairsOf(hook, changes);
      // A webhook that guards its own server can only be mended by its configuration.
      const guardsItself = servers.some(({ blockedBy }) => blockedBy);
      const waves = [
        config.filter(({ blockedBy }) => !blockedBy),
        ...(guardsItself ? [[hook], servers] : [servers, [hook]]),
      ];
      return waves.flatMap((wave, weight) =>
        keysOf(wave).flatMap((key): [Key, Slot][] => {
          const slot = slots.get(key);
          return slot && slot.position > position ? [[key, { ...slot, position, weight }]] : [];
        }),
      );
    });
  },
};

function definesWebhook(object: KubeObject | undefined, name: string): boolean {
  return (
    object !== undefined &&
    (itemsAt(object, "webhooks").some((hook) => hook.name === name) ||
      typesDefinedBy(object).some(({ group }) => group === groupOf(name)))
  );
}

/**
 * When the release's own webhook turned a write down, and this plan may mend that: what the write must wait for. A
 * webhook that does not answer may only be starting, but a denial stands unless the plan changes the webhook.
 */
export function webhookObstacle(
  rejection: Rejection,
  { changes, removals }: { changes: readonly Change[]; removals: readonly Removal[] },
): Pick<Change, "blockedBy" | "predecessors"> | undefined {
  const unreached = unreachedWebhookIn(rejection);
  const name = unreached ?? denyingWebhookIn(rejection);
  if (name === undefined) return undefined;
  const removed = removals.find(({ live, keep }) => !keep && isApiHook(live) && definesWebhook(live, name));
  if (removed) return { predecessors: [removed.key] };
  const hook = changes.find(({ object, live }) => definesWebhook(object, name) || definesWebhook(live, name));
  if (!hook) return undefined;
  const isMended = [hook, ...Object.values(repairsOf(hook, changes)).flat()].some(({ write }) => write);
  return unreached || isMended ? { blockedBy: hook.key } : undefined;
}
