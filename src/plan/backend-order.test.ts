import { expect, test } from "vitest";
import { deployment, service } from "../../test/support/manifests.ts";
import { changesOf, deployed, EMPTY, named, planOf, stepLines } from "../../test/support/recorded.ts";

const app = (...names: string[]) => [
  ...names.flatMap((name) => [deployment({ name }), service({ name })]),
  named("gateway.networking.k8s.io/v1", "HTTPRoute", "shop", {
    spec: { rules: [{ backendRefs: names.map((name) => ({ name, port: 80 })) }] },
  }),
];

test.each([
  [
    "a route with traffic",
    deployed(app("web")),
    {},
    ["apply Deployment Service", "await Deployment", "apply HTTPRoute"],
  ],
  ["a new route", EMPTY, {}, ["apply Deployment Service Deployment Service HTTPRoute"]],
  ["a route, with --no-wait,", deployed(app("web")), { wait: false }, ["apply Deployment Service HTTPRoute"]],
])("%s is written in its turn when it gets a new backend", (_, state, policy, steps) => {
  expect(stepLines(planOf(changesOf(app("web", "api"), state), [], policy)).slice(0, steps.length)).toEqual(steps);
});
