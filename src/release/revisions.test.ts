import { expect, test } from "vitest";
import type { StoredRevision } from "../model/record.ts";
import { rollbackTarget } from "./revisions.ts";

/** A letter is a good deploy of those manifests, `!` marks a failed one, `?` one in which nothing ran, `~` one that passed with a rollout unfinished, and `<N` a rollback to revision N. */
function historyOf(text: string): StoredRevision[] {
  return text.split(" ").map((word, index) => ({
    revision: index + 1,
    time: "",
    user: "",
    changes: [],
    parts: 1,
    digest: word.charAt(0),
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
