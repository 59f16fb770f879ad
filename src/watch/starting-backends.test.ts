import { expect, test } from "vitest";
import { deployment, statefulSet } from "../../test/support/manifests.ts";
import { observed } from "../../test/support/recorded.ts";
import { BACKEND_WAIT, startingBackend } from "./starting-backends.ts";

const watched = (object: any, more = {}) => ({ stored: object, object, write: {}, isBackend: true, ...more });
const app = watched(observed(deployment()), { isCrashing: true });
const db = observed(statefulSet());

test.each([
  ["is starting", true, watched(db), 0],
  ["has been starting for too long", false, watched(db), BACKEND_WAIT],
  ["is crashing too", false, watched(db, { isCrashing: true }), 0],
  ["has a ready pod", false, watched(observed(statefulSet(), { readyReplicas: 1 })), 0],
  ["no Service selects", false, watched(db, { isBackend: false }), 0],
  ["this deploy did not write", false, watched(db, { write: undefined }), 0],
  ["wants no pods", false, watched(db, { health: { state: "unverified" } }), 0],
])("a workload that %s excuses an app's crashes: %s", (_, expected, other, sinceWrite) => {
  expect(startingBackend(app, [app, other], sinceWrite) !== undefined).toBe(expected);
});
