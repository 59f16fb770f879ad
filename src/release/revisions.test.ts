import { expect, test } from "vitest";
import type { StoredRevision } from "../model/record.ts";
import { abandonedWarning } from "./abandoned.ts";
import { lastPassed, restoredSince, retained, rollbackTarget } from "./revisions.ts";

/** A letter is a good deploy of those manifests, `!` marks a failed one, `?` one in which nothing ran, `~` one that passed with a rollout unfinished, `<N` a rollback to revision N, and `^N` an automatic one. A capital has the image of its small letter. */
function historyOf(text: string): StoredRevision[] {
  return text.split(" ").map((word, index) => ({
    revision: index + 1,
    time: "",
    user: "",
    changes: [],
    parts: 1,
    digest: word.charAt(0),
    images: [word.charAt(0).toLowerCase(), "redis"],
    hasUndo: !word.includes("<"),
    rollback: word.includes("^") ? { toRevision: Number(word.split("^")[1]), outcome: "succeeded" } : undefined,
    good: !/[!~]/.test(word),
    seenRunning: word.includes("!") ? undefined : !word.includes("?"),
    outcome: word.includes("!") ? "failed" : "succeeded",
    restores: Number(word.split("<")[1]) || undefined,
  }));
}

test.each([
  ["a", undefined],
  ["a! b", undefined],
  ["a b", "a"],
  ["a b~ c~", "b"],
  ["a b? c", "a"],
  ["a? b", "a"],
  ["a b! c!", "a"],
  ["a b c! d", "b"],
  ["a b b", "a"],
  ["a b c b<2", "a"],
  ["a b c b!<2", "b"],
  ["a b c b<2 a<1", undefined],
  ["a b c b<2 d", "b"],
  ["a b c b<2 d b<4", "a"],
  ["a b a<1 c a<3", undefined],
])("after %s, a rollback goes to %s", (history, digest) => {
  expect(rollbackTarget(historyOf(history))?.digest).toBe(digest);
});

const keptOf = (revisions, historyMax, inventory = []) => retained({ revisions, inventory, historyMax });

test.each([
  ["a b c d e", 3, [3, 4, 5]],
  ["a b c d e", 1, [4, 5]],
  ["a b c d! e! f!", 1, [2, 3, 5, 6]],
  ["a b? c? d", 1, [1, 4]],
  ["a b c d c<3", 1, [2, 3, 5]],
])("of %s, a maximum of %i keeps %j", (history, most, kept) => {
  expect(keptOf(historyOf(history), most).map(({ revision }) => revision)).toEqual(kept);
});

test("a revision is kept while a rollback would need the objects that it took over", () => {
  const kept = keptOf(historyOf("a b? c? d"), 1, [{ adoptedIn: 2 }]);
  expect(kept.map(({ revision }) => revision)).toEqual([1, 2, 4]);
});

test("no maximum changes where a rollback goes, in any history of up to six commands", () => {
  const wrong = [];
  function check(history: string, left: number): void {
    const revisions = historyOf(history);
    const target = rollbackTarget(revisions);
    for (const most of [1, 2, 3]) {
      const kept = keptOf(revisions, most);
      if (rollbackTarget(kept) !== target || lastPassed(kept, Infinity) !== lastPassed(revisions, Infinity))
        wrong.push(`${history}, with ${most}`);
    }
    const letter = "abcdefg"[revisions.length];
    const rollbacks = target ? ["<", "!<"].map((mark) => `${target.digest}${mark}${target.revision}`) : [];
    for (const next of left > 0 ? [letter, `${letter}!`, `${letter}?`, ...rollbacks] : [])
      check(`${history} ${next}`, left - 1);
  }
  check("a", 5);
  expect(wrong).toEqual([]);
});

test.each([
  ["a b!", "a b!^1", 1],
  ["a b a!<1", "a b a<1", 1],
  ["a b", "a b a<1", 1],
  ["a b a<1", "a b a<1", undefined],
  ["a b!^1", "a b!^1", undefined],
  ["a b", "a b a!<1", undefined],
  ["a b!", "a b", undefined],
])("between %s and %s, a rollback has restored %s", (before, now, restored) => {
  expect(restoredSince(historyOf(before), historyOf(now))).toBe(restored);
});

test.each([
  ["a b", "b", undefined],
  ["a b", "a", undefined],
  ["a b a<1", "b", /manifests of revision 2/],
  ["a b a<1", "B", /image b came with revision 2/],
  ["a b a<1", "c", undefined],
  ["a b a<1", "a", undefined],
  ["a b a<1 c", "b", /manifests of revision 2/],
  ["a b a<1 b c", "b", undefined],
  ["a b a<1 B", "b", /manifests of revision 2/],
  ["a b c a<1", "b", /manifests of revision 2/],
  ["a b a<1 b<2 c", "b", undefined],
  ["a b!^1", "b", /revision 2, which failed/],
  ["a b!^1", "B", undefined],
  ["a a!^1", "a", undefined],
])("after %s, a deploy of %s draws the warning %s", (history, next, warning) => {
  const message = abandonedWarning(historyOf(history), historyOf(next)[0])?.message;
  expect(message).toEqual(warning && expect.stringMatching(warning));
});
