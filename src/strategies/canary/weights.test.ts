import fc from "fast-check";
import { expect, test } from "vitest";
import { SEEDED } from "../../../test/support/recorded.ts";
import { withoutSplits, withSplits } from "./weights.ts";

const split = (name: string, share: number) => ({
  service: { group: "", kind: "Service", namespace: "shop", name },
  canary: `${name}-new`,
  share,
});
const routeOf = (...rules: object[][]): any => ({
  apiVersion: "gateway.networking.k8s.io/v1",
  kind: "HTTPRoute",
  metadata: { name: "web", namespace: "shop" },
  spec: { rules: rules.map((backendRefs) => ({ backendRefs })) },
});
const weightsOf = ({ spec }: any): string =>
  spec.rules
    .map(({ backendRefs }: any) => backendRefs.map(({ name, weight }: any) => `${name}=${weight}`).join(" "))
    .join("; ");

test.each([
  ["a lone backend", [[{ name: "web" }]], 5, "web=19 web-new=1"],
  ["no share yet", [[{ name: "web" }]], 0, "web=1 web-new=0"],
  ["all of it", [[{ name: "web", weight: 7 }]], 100, "web=0 web-new=1"],
  [
    "another backend",
    [
      [
        { name: "web", weight: 3 },
        { name: "old", weight: 1 },
      ],
    ],
    10,
    "web=27 web-new=3 old=10",
  ],
  ["another rule", [[{ name: "web" }], [{ name: "api" }]], 50, "web=1 web-new=1; api=undefined"],
  ["a backend with no weight", [[{ name: "web", weight: 0 }, { name: "old" }]], 50, "web=0 old=undefined"],
  ["another namespace", [[{ name: "web", namespace: "other" }]], 50, "web=undefined"],
  ["another kind", [[{ name: "web", kind: "ServiceImport" }]], 50, "web=undefined"],
])("a split of a route with %s", (_, rules, share, weights) => {
  expect(weightsOf(withSplits(routeOf(...rules), [split("web", share)]))).toBe(weights);
});

test("a canary's backend has the port and the filters of the one that it came from", () => {
  const backend = { name: "web", port: 80, filters: [{ type: "RequestHeaderModifier" }] };
  const { spec }: any = withSplits(routeOf([backend]), [split("web", 50)]);
  expect(spec.rules[0].backendRefs[1]).toEqual({ ...backend, name: "web-new", weight: 1 });
});

test("every backend keeps its share through a split and back, with weights that the API allows", () => {
  const weight = fc.integer({ min: 1, max: 1_000_000 });
  const share = fc.integer({ min: 0, max: 10_000 }).map((parts) => parts / 100);
  const sharesOf = ({ spec }: any): Record<string, number> => {
    const backends: any[] = spec.rules[0].backendRefs;
    const total = backends.reduce((sum, one) => sum + one.weight, 0);
    for (const one of backends) expect(Number.isInteger(one.weight) && one.weight <= 1_000_000).toBe(true);
    return Object.fromEntries(backends.map((one) => [one.name, one.weight / total]));
  };
  fc.assert(
    fc.property(weight, weight, weight, share, share, (web, api, other, first, second) => {
      const route = routeOf([
        { name: "web", weight: web },
        { name: "other", weight: other },
        { name: "api", weight: api },
      ]);
      const splits = [split("web", first), split("api", second)];
      const divided = withSplits(route, splits);
      const [before, during, after] = [route, divided, withoutSplits(divided, splits)].map(sharesOf) as any[];
      expect(during.other).toBeCloseTo(before.other, 4);
      expect(during["web-new"]).toBeCloseTo((before.web * first) / 100, 4);
      expect(during["api-new"]).toBeCloseTo((before.api * second) / 100, 4);
      expect(Object.keys(after)).toEqual(Object.keys(before));
      expect(after.web).toBeCloseTo(before.web, 4);
    }),
    SEEDED,
  );
});
