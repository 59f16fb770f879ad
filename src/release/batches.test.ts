import { expect, test } from "vitest";
import type { StoredRevision } from "../model/record.ts";
import { batchFor, newestChange, untriedImage, rollbackTargetOfNewest, rollbackTargetOfOwn } from "./batches.ts";

/** A deploy of a version. Later versions are deployed later, and a version's batch is its name. */
const deployed = (version: number, fields = {}) => ({
  outcome: "succeeded",
  digest: `v${version}`,
  images: [`web:${version}`, "redis"],
  time: new Date(version * 1000).toISOString(),
  batch: { id: `v${version}`, from: {} },
  ...fields,
});
const alone = (version: number, fields = {}) => deployed(version, { batch: undefined, ...fields });
const undone = (version: number, toRevision: number) =>
  deployed(version, { outcome: "failed", rollback: { toRevision, outcome: "succeeded" } });
const restoring = (version: number, fields = {}) =>
  alone(version, { restores: version, time: new Date(99_000).toISOString(), ...fields });
const history = (entries: object[]) => entries.map((one, index) => ({ revision: index + 1, ...one }) as StoredRevision);
const brief = (way) =>
  way.reason?.match(/never|already rolled|since|repaired|no earlier/)[0] ?? way.toRevision ?? "undo";

const [v1, v2, v3] = [1, 2, 3].map((version) => deployed(version)) as [object, object, object];
const sameImages = { images: ["web:2", "redis"] };

test.each([
  ["a wave failed", [[v1, v2, v3], [v1, v2, undone(3, 2)], [v1, v2], []], [2, "already rolled", "never", "never"]],
  [
    "it was rolled back before",
    [
      [v1, v2, v3, restoring(2)],
      [v1, v2],
    ],
    ["already rolled", "never"],
  ],
  [
    "one was unreachable the first time",
    [
      [v1, v2, v3, restoring(2)],
      [v1, v2, v3],
    ],
    ["already rolled", 2],
  ],
  ["a rollback did not pass", [[v1, v2, restoring(1, { outcome: "failed" })]], ["undo"]],
  ["someone went forward again", [[v1, v2, restoring(1), restoring(2)]], [1]],
  [
    "one is held and one still runs",
    [
      [v1, deployed(2, { outcome: "held" })],
      [v1, deployed(2, { outcome: "deploying" })],
    ],
    ["undo", "undo"],
  ],
  ["each has its own job", [[alone(1), alone(2)], [alone(1), alone(2, { digest: "eu" })], [alone(1)]], [1, 1, "never"]],
  [
    "only one's settings changed",
    [
      [v1, v2],
      [v1, v2, deployed(3, sameImages)],
    ],
    ["never", 2],
  ],
  [
    "settings changed everywhere",
    [
      [v1, v2, deployed(3, sameImages)],
      [v2, deployed(3, { ...sameImages, digest: "eu" })],
    ],
    [2, 1],
  ],
  [
    "drift was repaired since",
    [
      [v1, v2],
      [v1, v2, deployed(9, { ...sameImages, digest: "v2" })],
    ],
    [1, 1],
  ],
  [
    "staging was reverted to what production runs",
    [
      [v1, v2, v3, deployed(4, sameImages)],
      [v1, v2],
    ],
    [3, "never"],
  ],
  [
    "each job reverted",
    [
      [v2, v3, alone(4, sameImages)],
      [v2, v3, alone(5, sameImages)],
    ],
    [2, 2],
  ],
  [
    "each job deployed again what was rolled back",
    [
      [v1, v2, restoring(1), alone(3, sameImages)],
      [v1, alone(4, sameImages)],
    ],
    [3, 1],
  ],
  ["a new region was added", [[v1, v2], [deployed(3, sameImages)]], ["never", "undo"]],
])("a rollback of all, after %s", (_, entries, expected) => {
  const histories = entries.map(history);
  expect(histories.map((one) => brief(rollbackTargetOfNewest(one, newestChange(histories))))).toEqual(expected);
});

test.each([
  ["passed", [v1, v2], 2, 1],
  ["followed a failure", [v1, undone(2, 1), v3], 3, 1],
  ["is held", [v1, deployed(2, { outcome: "held" })], 2, "undo"],
  ["was followed by another", [v1, v2, v3], 2, "since"],
  ["was rolled back by hand", [v1, v2, restoring(1)], 2, "since"],
  ["was aborted", [v1, { ...undone(2, 1), outcome: "aborted" }], 2, "already rolled"],
  ["repaired drift", [v1, v2, v2], 3, "repaired"],
  ["was the first", [v1], 1, "no earlier"],
])("taking back a deploy that %s", (_, entries, revision, expected) => {
  expect(brief(rollbackTargetOfOwn(history(entries), revision))).toBe(expected);
});

test.each([
  ["finishes an earlier one", [v1, undone(2, 1)], "earlier"],
  ["follows one that was finished", [v1, v2], "new"],
  ["follows a deploy of that environment alone", [v1, undone(2, 1), alone(2)], "new"],
])("the batch of a deploy that %s", (_, eu, id) => {
  const staging = history([v1, deployed(2, { batch: { id: "earlier", from: { staging: 1, eu: 1 } } })]);
  expect(batchFor(new Map([["eu", history(eu)]]), [staging], { id: "new" }).id).toBe(id);
});

test.each([
  ["it ran the image", [v1, alone(2), v3], undefined],
  ["it holds the image", [v1, alone(2, { outcome: "held" })], undefined],
  ["one command gave it another tag", [v1, deployed(2, { images: ["web:2-staging"] })], undefined],
  ["it runs another repository", [alone(1, { images: ["mirror/web:1"] })], undefined],
  ["it is behind", [v1], "web:2"],
  ["the image failed there", [v1, undone(2, 1)], "web:2"],
  ["its hold was replaced", [v1, alone(2, { outcome: "held" }), v3], "web:2"],
])("a held image, and an earlier environment where %s", (_name, earlier, expected) => {
  expect(untriedImage(history([v1, deployed(2, { outcome: "held" })]), history(earlier))).toBe(expected);
});
