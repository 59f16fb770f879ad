import { expect, test } from "vitest";
import { ciRunOf } from "./author.ts";

test.each([
  [{}, undefined],
  [{ GITHUB_ACTOR: "ana" }, "ana"],
  [{ GITHUB_ACTOR: "ana", GITHUB_TRIGGERING_ACTOR: "ben" }, "ben"],
  [{ GITHUB_ACTOR: "", GITLAB_USER_LOGIN: "cy" }, "cy"],
])("with %j, the actor is %s", (env, actor) => {
  expect(ciRunOf(env).actor).toBe(actor);
});
