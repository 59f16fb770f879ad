import { expect, test } from "vitest";
import { apiServerError, proxiedPath } from "./proxied.ts";

test.each([
  ["", "/"],
  ["health", "/health"],
  ["/a b?c=../d#e", "/a%20b?c=../d"],
  ["/a..b/", "/a..b/"],
  ["/../secrets", undefined],
  ["/a/%2E%2e/b", undefined],
  ["/a%2f..%2fb", undefined],
  ["/a%2f.\t.%2fb", undefined],
])("the path %j is sent as %j", (path, sent) => expect(proxiedPath(path)).toBe(sent));

const passed = { "audit-id": "1" };

test.each([
  [503, passed, "Service Unavailable", undefined],
  [500, passed, '{"kind":"Error","message":"ours"}', undefined],
  [429, passed, "slow down", undefined],
  [503, passed, '{"kind":"Status","apiVersion":"v1","message":"no endpoints"}', "no endpoints"],
  [429, passed, "Too many requests, please try again later.\n", "Too many requests, please try again later."],
  [502, {}, "<html>", "something in front of the API server answered 502"],
])("%d %j %s", (status, headers, body, error) => expect(apiServerError({ status, headers }, body)).toBe(error));
