import { expect, test } from "vitest";
import { configMap, deployment, secret, service } from "../../../test/support/manifests.ts";
import { changesOf, deployed, desiredOf, DISCOVERY, edited, EMPTY, planOf } from "../../../test/support/recorded.ts";
import { withValue } from "../../util/data.ts";
import { ACTIVE, VERSION } from "../../model/marks.ts";
import { nameOf, withAnnotations } from "../../model/object.ts";
import { findRemovals } from "../../plan/removals.ts";
import type { ApplyPolicy, LiveState } from "../../plan/types.ts";
import { rollout } from "../rollout.ts";
import { prepareSwitches } from "./switches.ts";
import { versionDeployments } from "./transform.ts";

const annotations = { "tiderun.dev/strategy": "blue-green" };
const web = (options = {}) => deployment({ annotations, ...options });
const versioned = (...manifests: any[]): any[] =>
  versionDeployments(desiredOf(manifests), "salt").desired.map(({ object }) => object);

const reader = (options = {}) => web({ container: { envFrom: [{ configMapRef: { name: "settings" } }] }, ...options });
const settings = (level: string) => configMap({ data: { level } });

test.each([
  ["its replicas", false, [reader({ replicas: 3 }), settings("one")]],
  ["config that it does not read", false, [reader(), settings("one"), secret()]],
  ["its template", true, [reader({ version: "v2" }), settings("one")]],
  ["its config", true, [reader(), settings("two")]],
])("a change to %s makes a new version: %s", (_, isNew, manifests) => {
  expect(nameOf(versioned(...manifests)[0]) !== nameOf(versioned(reader(), settings("one"))[0])).toBe(isNew);
});

test.each([
  ["a volume", (name: string) => ({ volumes: [{ name: "credentials", secret: { secretName: name } }] })],
  ["a projection", (name: string) => ({ volumes: [{ name: "all", projected: { sources: [{ secret: { name } }] } }] })],
  [
    "an init container's variable",
    (name: string) => ({
      initContainers: [{ name: "init", env: [{ name: "credentials", valueFrom: { secretKeyRef: { name } } }] }],
    }),
  ],
])("%s reads the version's own copy of a Secret", (_, podWith) => {
  const [workload, original, copy] = versioned(web({ pod: podWith("credentials") }), secret());
  expect(copy).toMatchObject({ data: original.data, metadata: { name: expect.stringMatching(/^credentials-\w{8}$/) } });
  expect(workload.spec.template.spec).toMatchObject(podWith(copy.metadata.name));
});

test("the version is in the name, the pods' labels and every selector", () => {
  const [{ metadata, spec }, main, preview] = versioned(web(), service());
  const labels = { app: "web", [VERSION]: metadata.name.replace("web-", "") };
  expect(preview.metadata.name).toBe("web-preview");
  for (const found of [
    spec.selector.matchLabels,
    spec.template.metadata.labels,
    main.spec.selector,
    preview.spec.selector,
  ])
    expect(found).toEqual(labels);
});

test.each([
  ["early-traffic", [web(), { ...deployment(), metadata: { name: "canary" } }, service()]],
  ["duplicate-object", [web(), service(), service({ name: "web-preview" })]],
])("the transform refuses with %s", (code, manifests) => {
  expect(versionDeployments(desiredOf(manifests), "salt").problems).toMatchObject([{ code }]);
});

const [v1, v2, v3] = ["v1", "v2", "v3"].map((version) => versioned(web({ version }), service())) as [
  any[],
  any[],
  any[],
];
const plain = (version: string) => [deployment({ version }), service()];
const renamed = versioned(web({ name: "shop" }), service({ spec: { selector: { app: "shop" } } }));
const NAMES = new Map([v1, v2, v3].map(([{ metadata }], index) => [metadata.name, `v${index + 1}`]));

const active = edited(deployed(v1), v1[0].metadata.name, (live) => withAnnotations(live, { [ACTIVE]: "true" }));
const held = deployed([v2[0]], active);
const halfSwitched = deployed(
  [versioned(web({ version: "v2" }), service({ name: "admin", spec: { selector: { app: "web" } } }))[1]],
  held,
);
const heldBesidePlain = edited(deployed([v2[0]], deployed(plain("v1"))), "web", (live) =>
  live.kind === "Service" ? withValue(live, ["spec", "selector", "pod-template-hash"], "abc") : live,
);

/** Each step that touches a Deployment or the Service, up to any hold. */
function stepsOf(manifests: any[], state: LiveState, policy: ApplyPolicy): string {
  const wanted = changesOf(manifests, state, policy);
  const found = findRemovals(wanted, state, { discovery: DISCOVERY, claimOwners: new Map() }, policy);
  const { changes, removals } = prepareSwitches({ changes: wanted, removals: found.removals }, state);
  const plan = planOf(changes, removals, policy, { strategies: [rollout] });
  const words = plan.steps.flatMap((step) => {
    if (step.type === "await") return [];
    if (step.type === "route") return step.keepsTraffic ? "pin" : "switch";
    if (step.type === "observe") return "drain";
    if (step.type !== "apply" && step.type !== "delete" && step.type !== "prune") return step.type;
    const objects = step.keys.map((key) => plan.changes[key]?.object ?? plan.removals[key]!.live);
    const names = objects.flatMap(({ kind, metadata: { name } }) => {
      if (kind === "Service") return name === "web" ? "Service" : [];
      return NAMES.get(name) ?? name.replace(/-.*/, "");
    });
    return names.length > 0 ? `${step.type} ${names.join("+")}` : [];
  });
  return words.join(", ").replace(/hold.*/, "hold");
}

const HOLD = { promote: false };
const withAdmin = versioned(
  web({ version: "v3" }),
  service(),
  service({ name: "admin", spec: { selector: { app: "web" } } }),
);

test.each([
  ["a first deploy", v1, EMPTY, {}, "apply v1+Service, switch"],
  ["the same again", v1, active, {}, ""],
  ["a new version", v2, active, {}, "apply v2, switch, drain, prune v1"],
  ["a hold", v2, active, HOLD, "apply v2, hold"],
  ["a promotion", v2, held, {}, "switch, drain, prune v1"],
  ["an abort", v1, held, {}, "prune v2"],
  ["a hold in place of a hold", v3, held, HOLD, "apply v3, prune v2, hold"],
  ["a hold after half a switch", withAdmin, halfSwitched, HOLD, "apply v3, hold"],
  ["a new name", renamed, active, {}, "apply shop, switch, drain, prune v1"],
  ["turning it on", v2, deployed(plain("v1")), {}, "pin, apply v2, switch, drain, prune web"],
  ["turning it off", plain("v2"), active, {}, "apply web, switch, drain, delete v1, apply Service"],
  ["a plain deploy in place of a hold", plain("v3"), heldBesidePlain, {}, "delete v2, apply web"],
])("the steps of %s", (_, manifests, state, policy, steps) => {
  expect(stepsOf(manifests, state, policy)).toBe(steps);
});

test("a drain does not count against the timeout", () => {
  const changes = changesOf(v2, active);
  const { removals } = findRemovals(changes, active, { discovery: DISCOVERY, claimOwners: new Map() }, {});
  const prepared = prepareSwitches({ changes, removals }, active);
  const { steps } = planOf(prepared.changes, prepared.removals, {}, { strategies: [rollout], timeout: 4000 });
  const deadlines = steps.filter(({ deadline }) => deadline).map(({ type, deadline }) => `${type} ${deadline}`);
  expect(deadlines).toEqual(["await 4000", "observe 14000", "await 14000"]);
});
