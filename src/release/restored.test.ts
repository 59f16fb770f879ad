import { expect, test } from "vitest";
import { configMap } from "../../test/support/manifests.ts";
import { deployed, edited, RELEASE } from "../../test/support/recorded.ts";
import { withRestored } from "./restored.ts";

const renewed = (live: any) => ({ ...live, metadata: { ...live.metadata, uid: "new" } });
const unlabelled = (live: any) => ({ ...live, metadata: { ...live.metadata, uid: "new", labels: {} } });
const same = (live: any) => live;

test.each([
  ["the record was restored too", "before", renewed, renewed, ["new", "new"]],
  ["one of them lacks the label", "before", renewed, unlabelled, ["new", "uid-b"]],
  ["the record is the one that was written", "now", renewed, renewed, ["uid-a", "uid-b"]],
  ["an old record finds every UID new", undefined, renewed, renewed, ["new", "new"]],
  ["an old record finds one UID as it was", undefined, renewed, same, ["uid-a", "uid-b"]],
])("the recorded UIDs when %s", (_, uid, a, b, expected) => {
  const before = deployed([configMap({ name: "a" }), configMap({ name: "b" })]);
  const { live } = edited(edited(before, "a", a), "b", b);
  const head = { salt: "", revisions: [], inventory: [...before.inventory.values()], uid };
  expect(withRestored(head, "now", RELEASE, live).inventory.map((entry) => entry.uid)).toEqual(expected);
});
