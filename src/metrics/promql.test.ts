import { expect, test } from "vitest";
import { fill, rateFunctionIn, termsOf } from "./promql.ts";

const values = { namespace: "shop", pods: String.raw`web\.a-.*`, version: `1.0"'$service`, service: "web" };

test.each([
  ['up{namespace="$namespace", pod=~"$pods"}', String.raw`up{namespace="shop", pod=~"web\\.a-.*"}`],
  ["up{pod=~`$pods`}", "up{pod=~`web\\.a-.*`}"],
  ['up{v="$version"}', String.raw`up{v="1.0\"'$service"}`],
  ["up{v !~ '$version'}", String.raw`up{v !~ '1\\.0"\'\\$service'}`],
  ['up{s=~"$namespace-${service}_80@.*$"}', 'up{s=~"shop-web_80@.*$"}'],
  ['label_replace(up, "a", "$1 $name", "b", "(?P<name>#)")', 'label_replace(up, "a", "$1 $name", "b", "(?P<name>#)")'],
  ["up # it's $what\n> 0", "up \n> 0"],
])("%s is filled in", (query, filled) => expect(fill(query, values)).toBe(filled));

test.each([
  ['up{pod=~"$pod"}', "$pod is not a variable"],
  ['up{a="$constructor"}', "$constructor is not a variable"],
  ["rate(up[$__interval])", "$__interval is not a variable"],
  ["up{namespace=$namespace}", "$namespace must stand inside quotes"],
])("%s is refused", (query, message) => expect(() => fill(query, values)).toThrow(message));

test.each([
  ["a", ["a"]],
  ['sum(a{b=")-("})', ['a{b=")-("}']],
  ["SUM by (code) (a)", ["a"]],
  ["(sum (sum(a) without (pod)))", ["a"]],
  ["sum(a) or on() vector(0)", ["a"]],
  ["sum(a + b)", ["a + b"]],
  ["sum(a) - (sum(b) - (sum(c) or vector(0))) + sum(d)", ["a", "-b", "c", "d"]],
  ["sum(a) + 1", ["sum(a) + 1"]],
  ["sum(a) / sum(b)", ["sum(a) / sum(b)"]],
  ["sum(a) or sum(b)", ["sum(a) or sum(b)"]],
  ["sum_over_time(a[1m])", ["sum_over_time(a[1m])"]],
])("%s adds up %j", (query, terms) => {
  expect(termsOf(query).map(({ expression, sign }) => (sign < 0 ? "-" : "") + expression)).toEqual(terms);
});

test("a rate is told from a name that is like one", () => {
  const queries = ["sum(irate (a[1m]))", 'error_rate{a="rate("}', "sum by (rate) (a)"];
  expect(queries.map(rateFunctionIn)).toEqual(["irate", undefined, undefined]);
});
