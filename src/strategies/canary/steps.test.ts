import { expect, test } from "vitest";
import { canary } from "../../../test/support/canary.ts";
import { service } from "../../../test/support/manifests.ts";
import { changesOf, deployed, desiredOf, DISCOVERY, edited, named, planOf } from "../../../test/support/recorded.ts";
import { parseCanarySteps } from "../../model/canary.ts";
import { digestOf } from "../../util/json.ts";
import { ACTIVE, CANARY_MARK } from "../../model/marks.ts";
import { withAnnotations } from "../../model/object.ts";
import { findRemovals } from "../../plan/removals.ts";
import type { ApplyPolicy, LiveState } from "../../plan/types.ts";
import { versionDeployments } from "../versions/transform.ts";
import { rollout } from "../rollout.ts";
import { positionAt } from "./canaries.ts";

const STEPS = "10%:2m, hold, 50%:1m";
const route = (...backendRefs: object[]) =>
  named("gateway.networking.k8s.io/v1", "HTTPRoute", "web", { spec: { rules: [{ backendRefs }] } });
const app = (version: string, ...more: any[]): any[] =>
  versionDeployments(desiredOf([canary(STEPS, { version, replicas: 10 }), service(), ...more]), "salt").desired.map(
    ({ object }) => object,
  );
const [v1, v2, v3] = ["v1", "v2", "v3"].map((version) => app(version, route({ name: "web", port: 80 }))) as [
  any[],
  any[],
  any[],
];
const nameOf = ([{ metadata }]: any[]): string => metadata.name;

const serving = (manifests: any[]) =>
  edited(deployed(manifests), nameOf(manifests), (live) => ({
    ...withAnnotations(live, { [ACTIVE]: "true" }),
    status: { readyReplicas: 10 },
  }));

/** v2 beside v1, with this mark, and with this weight in the live route. */
function inFlight(mark: object, weight = 1): LiveState {
  const own = v2.filter(({ metadata }) => metadata.name === nameOf(v2));
  const marked = edited(deployed(own, serving(v1)), nameOf(v2), (live) =>
    withAnnotations(live, {
      [CANARY_MARK]: JSON.stringify({
        steps: 3,
        share: 10,
        stableReplicas: 10,
        of: digestOf(parseCanarySteps(STEPS).steps),
        ...mark,
      }),
    }),
  );
  const { spec } = route({ name: "web", port: 80, weight: 9 }, { name: nameOf(v2), port: 80, weight });
  return edited(marked, "web", (live) => (live.kind === "HTTPRoute" ? { ...live, spec } : live));
}

function withStable({ spec = {}, status }: any): LiveState {
  const ready = edited(inFlight({ step: 2, held: true }), nameOf(v2), (live) => ({
    ...live,
    status: { readyReplicas: 1 },
  }));
  return edited(ready, nameOf(v1), (live) => ({
    ...live,
    spec: { ...live.spec, ...spec },
    status: status ?? live.status,
  }));
}

/** The steps that scale, move traffic or wait, up to any hold. */
function stepsOf(manifests: any[], state: LiveState, policy: ApplyPolicy): string {
  const wanted = changesOf(manifests, state, policy);
  const found = findRemovals(wanted, state, { discovery: DISCOVERY, claimOwners: new Map() }, policy);
  const { changes, removals } = rollout.adjust!({ changes: wanted, removals: found.removals }, state, policy);
  const { steps } = planOf(changes, removals, policy, { strategies: [rollout] });
  const words = JSON.parse(JSON.stringify(steps)).flatMap((step: any) => {
    if (step.type === "scale") return `scale ${step.sizes[0].replicas}`;
    if (step.type === "observe") return `${step.stage} ${step.for / 1000}s`;
    if (step.type !== "route") return ["await", "apply"].includes(step.type) ? [] : step.type;
    return step.routes.map(({ routes, weights }: any) =>
      routes
        ? routes[0].object.spec.rules[0].backendRefs.map(({ weight }: any) => weight ?? "manifest").join(":")
        : `select ${weights[0].weight}%`,
    );
  });
  return words.join(", ").replace(/hold.*/, "hold");
}

const END = "scale 10, 0:1, select 100%, drain 0s, manifest, prune";

test.each([
  ["a new version", v2, serving(v1), {}, "1:0, scale 1, 9:1, canary 120s, hold"],
  ["a new version with no route", app("v2"), serving(app("v1")), {}, "scale 1, select 9.09%, canary 120s, hold"],
  ["--no-promote", v2, serving(v1), { promote: false }, "hold"],
  ["a promotion", v2, inFlight({ step: 2, held: true }), { promoting: "next" }, `scale 5, 1:1, canary 60s, ${END}`],
  ["a full promotion", v2, inFlight({ step: 1 }), { promoting: "full" }, END],
  ["the same deploy at a hold", v2, inFlight({ step: 2, held: true }), {}, "hold"],
  ["a promotion after a kill", v2, inFlight({ step: 1 }), { promoting: "next" }, "scale 1, 9:1, canary 120s, hold"],
  [
    "a route that was reset by hand",
    v2,
    inFlight({ step: 3 }, 0),
    {},
    "route-back, 1:0, scale 1, 9:1, canary 120s, hold",
  ],
  [
    "other steps at a hold",
    v2,
    inFlight({ step: 2, held: true, of: "others" }),
    {},
    "route-back, 1:0, scale 1, 9:1, canary 120s, hold",
  ],
  [
    "a promotion after the stable version was scaled to zero",
    v2,
    withStable({ spec: { replicas: 0 } }),
    { promoting: "full" },
    END,
  ],
  ["a fix while only the canary serves", v3, withStable({ status: {} }), {}, "select 100%, drain 0s, prune"],
  [
    "a newer deploy",
    v3,
    inFlight({ step: 1 }),
    {},
    "route-back, drain 0s, delete, 1:0, scale 1, 9:1, canary 120s, hold",
  ],
  ["an abort", v1, inFlight({ step: 1 }), { judgesTraffic: false }, "route-back, drain 0s, prune"],
  ["a rollback", v2, serving(v1), { judgesTraffic: false }, "select 100%, drain 0s, prune"],
] as const)("the steps of %s", (_, manifests, state, policy, steps) => {
  expect(stepsOf(manifests, state, policy)).toBe(steps);
});

test.each([
  [true, 20, 5, { share: 5, replicas: 1 }],
  [true, 3, 50, { share: 50, replicas: 2 }],
  [true, 3, 100, { share: 100, replicas: 3 }],
  [false, 9, 10, { share: 10, replicas: 1 }],
  [false, 1, 5, { share: 50, replicas: 1 }],
  [false, 10, 25, { share: 23.08, replicas: 3 }],
  [false, 4, 90, { share: 50, replicas: 4 }],
  [false, 4, 100, { share: 50, replicas: 4 }],
])("with a route: %s, and %i stable pods, %i%% comes to %j", (isRouted, pods, wanted, position) => {
  const one: any = { routes: isRouted ? [{}] : [], replicas: { stable: pods, full: pods } };
  expect(positionAt(one, wanted)).toEqual({ wanted, ...position });
});
