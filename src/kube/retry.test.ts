import { expect, test } from "vitest";
import { ApiError } from "./api-error.ts";
import { retryBudgetFor, backoff } from "./retry.ts";

const quota = { reason: "Conflict", details: { kind: "resourcequotas" } };

test.each([
  [429, {}, "pods", 60_000],
  [504, {}, "pods", 60_000],
  [500, { message: "etcdserver: leader changed" }, "pods", 60_000],
  [500, { message: "something new" }, "pods", 15_000],
  [500, { message: "failed calling webhook: connection refused" }, "pods", 0],
  [500, { message: "failed to create typed patch object (a/etcd)" }, "pods", undefined],
  [409, quota, "pods", 60_000],
  [409, quota, "resourcequotas", undefined],
  [409, { reason: "Conflict", details: { kind: "pods" } }, "pods", undefined],
  [422, {}, "pods", undefined],
])("%i %j on %s is retried for %s ms", (code, status, plural, milliseconds) => {
  const path = `/api/v1/namespaces/shop/${plural}/web`;
  expect(retryBudgetFor(new ApiError(code, status), path, 60_000)?.milliseconds).toBe(milliseconds);
});

test.each([
  [1, undefined, 30, 60],
  [2000, undefined, 500, 1000],
  [1, "2", 2000, 2100],
  [1, "86400", 30_000, 30_100],
  [1, "Thu, 01 Jan 1970 00:00:00 GMT", 30, 60],
  [1, "soon", 30, 60],
])("after %i failures and Retry-After %s, the wait is from %i to %i ms", (failures, retryAfter, least, most) => {
  expect(backoff(failures, retryAfter)).toSatisfy((wait) => wait >= least && wait <= most);
});
