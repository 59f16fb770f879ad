import { expect, test } from "vitest";
import { condition } from "../../test/support/recorded.ts";
import { reasonNotAccepted } from "./gateway.ts";

const parent = (name: string, ...conditions: object[]) => ({ parentRef: { name, namespace: "shop" }, conditions });
const accepted = (observedGeneration = 3) => condition("Accepted", "True", { observedGeneration });

test.each([
  ["no status", [], "no Gateway has accepted it"],
  ["acceptance", [parent("a", accepted())], undefined],
  ["an old acceptance", [parent("a", accepted(2))], "the Gateway shop/a has not seen its new weights"],
  [
    "one of two behind",
    [parent("a", accepted()), parent("b", accepted(2))],
    "the Gateway shop/b has not seen its new weights",
  ],
  ["a former parent", [parent("a", accepted()), parent("gone", accepted(1))], undefined],
  [
    "a parent that it never had traffic from",
    [parent("a", accepted()), parent("b", condition("Accepted", "False", { reason: "NotAllowedByListeners" }))],
    undefined,
  ],
  [
    "a refusal",
    [parent("a", condition("Accepted", "False", { reason: "UnsupportedValue" }))],
    "the Gateway shop/a says UnsupportedValue",
  ],
  [
    "a backend that is not found",
    [parent("a", accepted(), condition("ResolvedRefs", "False", { reason: "BackendNotFound", message: "web-1" }))],
    "the Gateway shop/a says BackendNotFound: web-1",
  ],
])("a route with %s", (_, parents, reason) => {
  const metadata = { name: "web", namespace: "shop", generation: 3 };
  const spec = { parentRefs: [{ name: "a" }, { name: "b" }] };
  expect(reasonNotAccepted({ apiVersion: "", kind: "HTTPRoute", metadata, spec, status: { parents } })).toBe(reason);
});
