import { expect, test } from "vitest";
import { deployment } from "../../test/support/manifests.ts";
import { takeoverFor } from "./takeover.ts";

const DEADLINE = { "f:spec": { "f:progressDeadlineSeconds": {} } };
const REPLICAS = { "f:spec": { "f:replicas": {} } };
const RESTART = {
  "f:spec": { "f:template": { "f:metadata": { "f:annotations": { "f:kubectl.kubernetes.io/restartedAt": {} } } } },
};

function takeover(manager: string, operation: string, fieldsV1: object, keepReplicas = false) {
  const live = deployment();
  live.metadata.managedFields = [{ manager, operation, apiVersion: "apps/v1", fieldsV1 }];
  return takeoverFor(live, deployment(), keepReplicas);
}

test.each([
  ["kubectl-client-side-apply", "Update", true, DEADLINE],
  ["kubectl", "Apply", true, DEADLINE],
  ["helm", "Update", true, DEADLINE],
  ["helm", "Apply", true, DEADLINE],
  ["kubectl-edit", "Update", true, DEADLINE],
  ["kubectl-edit", "Update", false, REPLICAS],
  ["kubectl-rollout", "Update", false, RESTART],
  ["kubectl-label", "Update", false, { "f:metadata": { "f:labels": { "f:team": {} } } }],
  ["argocd-controller", "Apply", false, DEADLINE],
  ["argocd-controller", "Update", true, DEADLINE],
  ["helm-controller", "Update", true, DEADLINE],
  ["helm-controller", "Update", false, { "f:metadata": { "f:finalizers": { 'v:"finalizers.fluxcd.io"': {} } } }],
  ["argocd-application-controller", "Update", false, { "f:status": { "f:health": {} } }],
  ["pulumi-resource-kubernetes", "Update", true, DEADLINE],
  ["some-operator", "Update", false, DEADLINE],
])("fields of %s (%s) are taken over: %s for %j", (manager, operation, expected, fieldsV1) => {
  const ours = [{ manager: "tiderun", operation: "Apply", apiVersion: "apps/v1", fieldsType: "FieldsV1", fieldsV1 }];
  expect(takeover(manager, operation, fieldsV1)?.managedFields).toEqual(expected ? ours : undefined);
});

test("replicas that we let go of keep an owner, so that the server does not reset them", () => {
  expect(takeover("tiderun", "Apply", REPLICAS, true)?.managedFields).toMatchObject([
    { manager: "tiderun-handover", fieldsV1: REPLICAS },
  ]);
});

const inContainer = (fields: object) => ({
  "f:spec": { "f:template": { "f:spec": { "f:containers": { 'k:{"name":"web"}': { "f:name": {}, ...fields } } } } },
});

test.each([
  ["deployed the object", true, inContainer({ "f:image": {} })],
  ["only added a variable", false, inContainer({ "f:env": { 'k:{"name":"EXTRA"}': { "f:name": {}, "f:value": {} } } })],
])("a server-side tool that %s is taken over when forced: %s", (_, expected, fieldsV1) => {
  const live = deployment();
  live.metadata.managedFields = [{ manager: "Terraform", operation: "Apply", apiVersion: "apps/v1", fieldsV1 }];
  expect(takeoverFor(live, deployment(), false, { fromAppliers: true }) !== undefined).toBe(expected);
});
