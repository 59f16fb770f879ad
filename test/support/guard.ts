// Ways to make the server refuse a write.
import { type Json, type Sandbox, until } from "./index.ts";

/** Admission learns of quotas and policies through watches. */
export const untilRefused = ({ kubectl }: Sandbox, reason: string, ...args: string[]) =>
  until(() =>
    kubectl(...args, "--dry-run=server").then(
      () => false,
      (error) => error.message.includes(reason),
    ),
  );

/** Makes the server refuse to delete an object, or to change it. Resolves to the way to lift that. */
export async function guard(box: Sandbox, reference: string, operation = "DELETE") {
  const { namespace } = box;
  const admission = (kind: string, spec: object): Json => {
    box.removeLater(`${kind}/${namespace}`);
    return { apiVersion: "admissionregistration.k8s.io/v1", kind, metadata: { name: namespace }, spec };
  };
  await box.apply([
    admission("ValidatingAdmissionPolicy", {
      matchConstraints: {
        resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: [operation], resources: ["*"] }],
        objectSelector: { matchLabels: { guard: namespace } },
      },
      // The label itself can be put on and taken off.
      validations: [
        {
          expression: "object != null && object.metadata.?labels.?guard != oldObject.metadata.?labels.?guard",
          message: "it is guarded",
        },
      ],
    }),
    admission("ValidatingAdmissionPolicyBinding", { policyName: namespace, validationActions: ["Deny"] }),
  ]);
  await box.patch(reference, { metadata: { labels: { guard: namespace } } });
  const attempt = operation === "DELETE" ? ["delete", reference] : ["annotate", reference, "tried=yes"];
  await untilRefused(box, "it is guarded", ...attempt);
  return () => box.patch(reference, { metadata: { labels: { guard: null } } });
}
