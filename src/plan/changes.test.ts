import { expect, test } from "vitest";
import { claim, configMap, deployment, job, secret, service, taskPod } from "../../test/support/manifests.ts";
import {
  changesOf,
  condition,
  deployed,
  desiredOf,
  edited,
  EMPTY,
  named,
  observed,
  planOf,
  stepLines,
} from "../../test/support/recorded.ts";
import { CONFIG_MARK } from "../model/marks.ts";
import { keyOf } from "../model/object.ts";
import { decideChanges, isJudged } from "./changes.ts";
import { withRollbackLimits } from "./rollback-rules.ts";
import type { LiveState } from "./types.ts";

const withMetadata = (more: object) => (live: any) => ({ ...live, metadata: { ...live.metadata, ...more } });

test.each([
  ["untouched", "unchanged", (live: any) => live],
  ["given a new status", "unchanged", withMetadata({ resourceVersion: "9" })],
  ["edited", "updated", withMetadata({ generation: 3 })],
  ["edited with no new generation", "updated", withMetadata({ managedFields: [{ manager: "kubectl-edit" }] })],
  ["re-created", "updated", withMetadata({ uid: "another" })],
  ["deleted", "created", () => undefined],
])("an object that was %s since the last deploy is %s", (_, action, edit) => {
  const [change] = changesOf([deployment()], edited(deployed([deployment()]), "web", edit));
  expect([change?.action, isJudged(change!)]).toEqual([action, action !== "unchanged"]);
});

const ended = (type: string) => (live: any) => ({ ...live, status: { conditions: [condition(type)] } });
const after = job({ annotations: { "tiderun.dev/stage": "after" } });

test.each([
  ["succeeded", "unchanged", job(), ended("Complete"), job()],
  ["succeeded and was cleaned up", "unchanged", job(), () => undefined, job()],
  ["failed", "replaced", job(), ended("Failed"), job()],
  ["changed", "replaced", job(), ended("Complete"), job({ version: "v2" })],
  ["runs after each revision", "replaced", after, ended("Complete"), after],
])("in the next revision, a Job that %s is %s", (_, action, before, edit, next) => {
  const state = edited(deployed([before]), "migrate", edit);
  expect(changesOf([next], state, {}, 2)[0]?.action).toBe(action);
  expect(decideChanges(withRollbackLimits(desiredOf([next]), state, {}), state, {}).changes[0]?.write).toBe(false);
});

const web = deployment({ container: { envFrom: [{ secretRef: { name: "credentials" } }] } });
const release = (password: string) => [web, secret({ data: { password } })];
const markOf = (manifests: object[], state: LiveState) =>
  (changesOf(manifests, state)[0]!.toApply as any).spec.template.metadata.annotations?.[CONFIG_MARK];

test("the config mark changes with the config, and cannot be used to test a guess", () => {
  const first = deployed(release("one"));
  const second = deployed(release("two"), first);
  const marks = [markOf(release("one"), first), markOf(release("two"), first), markOf(release("three"), second)];
  expect(new Set(marks).size).toBe(3);
  expect(markOf(release("two"), second)).toBe(marks[1]);
  expect(markOf(release("two"), { ...first, salt: "another" })).not.toBe(marks[1]);
});

test("an adopted workload rolls only if its config differs from what is live", () => {
  const live = new Map(release("one").map((manifest) => [keyOf(observed(manifest)), observed(manifest)]));
  expect(markOf(release("one"), { ...EMPTY, live })).toBeUndefined();
  expect(markOf(release("two"), { ...EMPTY, live })).toBeDefined();
});

test("steps follow the stages, a Role precedes its binding, and a webhook follows its server", () => {
  const clientConfig = { service: { namespace: "shop", name: "web" } };
  const manifests = [
    after,
    named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hook", {
      webhooks: [{ clientConfig }],
    }),
    deployment(),
    service(),
    taskPod(),
    named("rbac.authorization.k8s.io/v1", "RoleBinding", "binding"),
    named("rbac.authorization.k8s.io/v1", "Role", "role"),
    claim(),
    configMap(),
    named("v1", "Namespace", "shop"),
  ];
  expect(stepLines(planOf(changesOf(manifests)))).toEqual([
    "apply Namespace",
    "await Namespace",
    "apply Role PersistentVolumeClaim ConfigMap",
    "apply RoleBinding",
    "await RoleBinding Role ConfigMap",
    "apply Pod",
    "await Pod",
    "apply Deployment Service",
    "await Deployment",
    "apply ValidatingWebhookConfiguration",
    "await PersistentVolumeClaim ValidatingWebhookConfiguration Deployment Service",
    "apply Job",
    "await Job",
  ]);
});
