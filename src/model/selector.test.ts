import fc from "fast-check";
import { expect, test } from "vitest";
import { deployment, replicationController, service } from "../../test/support/manifests.ts";
import { SEEDED } from "../../test/support/recorded.ts";
import { formatSelector, indexByPodLabels, matches, selectorOf } from "./selector.ts";

test.each([
  ["In", ["a"], "app=a", [true, false, false]],
  ["In", ["a", "b"], "app in (a,b)", [true, true, false]],
  ["NotIn", ["a"], "app notin (a)", [false, true, true]],
  ["Exists", undefined, "app", [true, true, false]],
  ["DoesNotExist", undefined, "!app", [false, false, true]],
])("%s %j is %s", (operator, values, text, expected) => {
  const web = deployment();
  web.spec.selector = { matchExpressions: [{ key: "app", operator, values }] };
  expect(formatSelector(selectorOf(web)!)).toBe(text);
  expect([{ app: "a" }, { app: "b" }, {}].map((labels) => matches(selectorOf(web), labels))).toEqual(expected);
});

test("a Service with no selector selects nothing, and a ReplicationController's defaults to its labels", () => {
  expect(matches(selectorOf(service({ spec: { selector: {} } })), { app: "web" })).toBe(false);
  expect(formatSelector(selectorOf(replicationController({ spec: { selector: undefined } }))!)).toBe("app=web");
});

test("the index finds what a pass over every workload would", () => {
  const [key, value] = [fc.constantFrom("app", "tier", "constructor"), fc.constantFrom("a", "b", "")];
  const operator = fc.constantFrom("In", "NotIn", "Exists", "DoesNotExist");
  const workload = fc.record({
    namespace: fc.constantFrom("one", "two"),
    labels: fc.dictionary(key, value),
    matchExpressions: fc.array(fc.record({ key, operator, values: fc.array(value, { maxLength: 2 }) }), {
      maxLength: 2,
    }),
  });
  fc.assert(
    fc.property(fc.array(workload), (rows) => {
      const all = rows.map(({ namespace, labels, matchExpressions }, index) => ({
        apiVersion: "apps/v1",
        kind: "Deployment",
        metadata: { name: `n${index}`, namespace },
        spec: { selector: { matchExpressions }, template: { metadata: { labels } } },
      }));
      const selectedBy = indexByPodLabels(all);
      for (const one of all) {
        const near = all.filter(({ metadata }) => metadata.namespace === one.metadata.namespace);
        expect(selectedBy(one)).toEqual(
          near.filter(({ spec }) => matches(selectorOf(one), spec.template.metadata.labels)),
        );
      }
    }),
    SEEDED,
  );
});
