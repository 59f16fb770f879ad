import { expect, test } from "vitest";
import { named } from "../../test/support/recorded.ts";
import { withoutFilledPlaceholders } from "./placeholders.ts";

const objectOf = (kind: string, data: object) => named("v1", kind, "one", { data });

function applied(kind: string, manager: string, wanted: object, filled: object, fields: object) {
  const live = objectOf(kind, filled);
  const operation = manager === "tiderun" ? "Apply" : "Update";
  live.metadata.managedFields = [{ manager, operation, fieldsV1: { "f:data": fields } }];
  return withoutFilledPlaceholders(objectOf(kind, wanted), live).data;
}

test.each([
  ["ConfigMap", "ca", "", "injector", true],
  ["ConfigMap", "ca", "Cg==", "injector", true],
  ["ConfigMap", "ca", "a value", "injector", false],
  ["ConfigMap", "ca", "", "kubectl-edit", false],
  ["ConfigMap", "caBundle", "", "kubectl-patch", true],
  ["Secret", "password", "", "kubectl-edit", true],
  ["Secret", "password", "", "tiderun", false],
  ["Secret", "password", "", "helm", false],
])("in a %s, %s: %j leaves what %s wrote: %s", (kind, key, value, manager, stays) => {
  const data = applied(kind, manager, { [key]: value }, { [key]: "filled" }, { [`f:${key}`]: {} });
  expect(data).toEqual(stays ? {} : { [key]: value });
});

test("a list that is owned as a whole is sent with the filled value", () => {
  const wanted = { servers: [{ host: "new", ca: "" }] };
  const data = applied("Widget", "injector", wanted, { servers: [{ host: "old", ca: "filled" }] }, { "f:servers": {} });
  expect(data).toEqual({ servers: [{ host: "new", ca: "filled" }] });
});
