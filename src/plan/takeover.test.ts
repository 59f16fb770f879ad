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
