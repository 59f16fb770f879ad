// Objects as a cluster reports them, for the tests of the pure folders.
import type { Json } from "../../rig/api.ts";
import { DEFAULT_HEALTH_OPTIONS } from "../../src/health/defaults.ts";
import type { HealthContext } from "../../src/health/types.ts";
import { settingsOf } from "../../src/model/annotations.ts";
import { applySetIdOf, PART_OF } from "../../src/model/marks.ts";
import { keyOf } from "../../src/model/object.ts";
import { type Discovery, TYPES } from "../../src/model/resource-type.ts";
import { decideChanges } from "../../src/plan/changes.ts";
import { markConfig } from "../../src/plan/config-mark.ts";
import { orderPlan, type Ordering, STANDARD_ORDER } from "../../src/plan/order.ts";
import { resolveManifests } from "../../src/plan/resolve.ts";
import type { ApplyPolicy, Change, Desired, LiveState, Plan, Removal } from "../../src/plan/types.ts";
import { amended, reconcile, widen } from "../../src/release/inventory.ts";

export const NOW = 1_000_000;
export const SEEDED = { seed: 20_260_101, numRuns: 300 };

export const condition = (type: string, status = "True", more = {}): Json => ({ type, status, ...more });
export const waiting = (reason: string, message = ""): Json => ({ state: { waiting: { reason, message } } });

export function observed(manifest: Json, status: object = {}): Json {
  const metadata = { namespace: "shop", uid: `uid-${manifest.metadata.name}`, generation: 2, ...manifest.metadata };
  return { ...manifest, metadata, status: { observedGeneration: 2, ...status } };
}

/** `container` is laid over the status of one that runs. With none, the pod is ready. */
export function pod(container?: object, { metadata, spec, status }: Json = {}): Json {
  const ready = container === undefined;
  const running = { name: "web", ready, restartCount: 0, containerID: "id", state: { running: {} } };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "web-0", namespace: "shop", ...metadata },
    spec: { containers: [{ name: "web", image: "busybox:1.36", readinessProbe: {} }], ...spec },
    status: {
      phase: "Running",
      conditions: [condition("Ready", ready ? "True" : "False")],
      containerStatuses: [{ ...running, ...container }],
      ...status,
    },
  };
}

/** `children` are by their owner's kind. Containers have been up for long, and had not ended before the write. */
export function contextOf(object: Json, children: Record<string, Json[]> = {}, around: object = {}): HealthContext {
  const related = {
    childrenOf: ({ kind }: Json) => children[kind] ?? [],
    eventsOf: () => [],
    historyOf: () => ({ crashesBefore: 0, upSince: 0 }),
    ...around,
  };
  return { now: NOW, policy: DEFAULT_HEALTH_OPTIONS, settings: settingsOf(object), related };
}

export const RELEASE = { name: "app", namespace: "shop" };
export const OUR_LABELS = { [PART_OF]: applySetIdOf(RELEASE) };
export const EMPTY: LiveState = {
  release: RELEASE,
  salt: "salt",
  live: new Map(),
  inventory: new Map(),
  autoscalers: [],
};

const type = (group: string, kind: string): Json => ({ group, version: "v1", kind, plural: "", namespaced: true });
export const DISCOVERY: Discovery = {
  types: [
    ...Object.values(TYPES),
    type("example.com", "Widget"),
    type("gateway.networking.k8s.io", "HTTPRoute"),
    type("rbac.authorization.k8s.io", "Role"),
    type("rbac.authorization.k8s.io", "RoleBinding"),
    { ...type("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"), namespaced: false },
  ],
  brokenGroups: [],
};

export const named = (apiVersion: string, kind: string, name: string, rest = {}): Json => ({
  apiVersion,
  kind,
  metadata: { name },
  ...rest,
});

export function desiredOf(manifests: Json[]): Desired[] {
  const loaded = manifests.map((object) => ({ object }));
  const { desired, problems } = resolveManifests(loaded, DISCOVERY, RELEASE.namespace, () => "xxxxx");
  if (problems.length > 0) throw new Error(problems[0]?.message);
  return desired;
}

export function changesOf(manifests: Json[], state = EMPTY, policy: ApplyPolicy = {}, revision = 1): Change[] {
  return decideChanges(markConfig(desiredOf(manifests), state), state, policy, () => revision).changes;
}

export function planOf(
  changes: Change[],
  removals: Removal[] = [],
  policy: ApplyPolicy = {},
  more: Partial<Ordering> = {},
): Plan {
  const draft = { changes, removals, forgotten: [], skipped: [] };
  return orderPlan(draft, [{ name: "", changes, removals }], {
    order: STANDARD_ORDER,
    strategies: [],
    policy,
    ...more,
  });
}

/** Each step as its type, and the kinds of the objects that it changes. */
export function stepLines({ steps, changes }: Plan): string[] {
  return steps.map((step) =>
    [step.type, ...("keys" in step ? step.keys.flatMap((key) => changes[key]?.object.kind ?? []) : [])].join(" "),
  );
}

/** The state after a deploy of these manifests that passed, and pruned nothing. */
export function deployed(manifests: Json[], before = EMPTY): LiveState {
  const changes = changesOf(manifests, before);
  const stored = new Map(changes.map(({ key, toApply }) => [key, observed(toApply)]));
  const keys = new Set(stored.keys());
  const journal = { stored, attempted: keys, ran: keys, deleted: new Set<string>() };
  const written = reconcile(
    widen(before.inventory, { changes, removals: [] }, 1, new Set()),
    changes,
    journal,
    new Set(),
  );
  const inventory = amended(written, keys, (entry) => ({ ...entry, good: entry.digest }));
  return { ...before, inventory, live: new Map([...before.live, ...stored]) };
}

/** The same state after someone has changed a live object, or deleted it by returning nothing. */
export function edited(state: LiveState, name: string, edit: (object: Json) => Json): LiveState {
  const objects = [...state.live.values()].flatMap((object) =>
    object.metadata.name === name ? (edit(structuredClone(object)) ?? []) : object,
  );
  return { ...state, live: new Map(objects.map((object) => [keyOf(object), object])) };
}
