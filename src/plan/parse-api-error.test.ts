import { expect, test } from "vitest";
import { secret } from "../../test/support/manifests.ts";
import { conflictsIn, immutableFieldsIn, rejectionProblem } from "./parse-api-error.ts";

const invalid = (...messages: string[]) => ({
  code: 422,
  message: "it is invalid",
  causes: messages.map((message) => ({ field: "spec.x", message })),
});
const denied = (message: string) => ({ code: 422, message: "it is forbidden", causes: [{ message }] });

test.each([
  [true, invalid('Invalid value: {"matchLabels":{"app":"b"}}: field is immutable')],
  [true, invalid('Invalid value: ["None"]: may not change once set')],
  [true, invalid("Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden")],
  [true, invalid("Forbidden: field is immutable when `immutable` is set")],
  [false, invalid("Required value")],
  [false, invalid("Invalid value: 1: field is immutable", "Invalid value: -1: must be greater than or equal to 0")],
  [false, invalid('Invalid value: "immutable cache": a valid label must consist of alphanumeric characters')],
  [false, { ...invalid("field is immutable"), code: 409 }],
  [false, denied("ValidatingAdmissionPolicy 'teams' with binding 'teams' denied request: the team is immutable")],
])("an immutable change, and nothing else: %s for %j", (expected, rejection) => {
  expect(immutableFieldsIn(rejection)).toEqual(expected ? ["spec.x"] : []);
});

test.each([
  ['conflict with "argocd-controller"', "argocd-controller", true],
  ['conflict with "kubectl-edit" using apps/v1', "kubectl-edit", false],
  ['conflict with "kubectl" with subresource "scale" using apps/v1', "kubectl", false],
])("%s", (message, manager, isApply) => {
  const causes = [{ reason: "FieldManagerConflict", field: ".spec.replicas", message }];
  expect(conflictsIn({ code: 409, message, causes })).toEqual([{ manager, isApply, field: ".spec.replicas" }]);
});

test("the server's quote of a Secret's value is masked, however short", () => {
  const { message } = rejectionProblem(
    { object: secret() },
    invalid('Invalid value: "q7": too short'),
    "invalid-manifest",
  );
  expect(message).toBe("spec.x: Invalid value: ***: too short");
});

test("a complaint about no field in particular is given as it is", () => {
  expect(rejectionProblem({ object: secret() }, denied("not today"), "apply-failed").message).toBe("not today");
});
