import { isRolling } from "../../model/kinds.ts";
import type { Session } from "../../kube/runtime.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { sameTemplate, templateOf } from "../../model/pod-template.ts";
import type { PlannedChange } from "../../model/result.ts";
import { textDiff } from "../../plan/diff.ts";
import { encryptedTest, objectMasker } from "../../plan/mask-object.ts";
import { dropServerFields, resolveNulls } from "../../sources/clean.ts";
import { withSortedKeys } from "../../util/json.ts";
import { toYaml } from "../../util/yaml-text.ts";
import type { Edit } from "../../workloads/workload.ts";
import type { PartialResult } from "../session.ts";
import type { RolloutResult } from "./options.ts";

export type Preview = Edit & { live: KubeObject; detail?: string };

function asManifest(object: KubeObject): KubeObject {
  const copy = withSortedKeys(object) as KubeObject;
  dropServerFields(copy);
  // Older servers give every template a `creationTimestamp: null`.
  resolveNulls(copy);
  return copy;
}

/** A workload that holds an encrypted value is masked in its diff, and left out of the manifests. */
export function dryRunOutcome(session: Session, previews: readonly Preview[]): PartialResult<RolloutResult> {
  const [masked, holdsEncrypted] = [objectMasker(session.redactor), encryptedTest(session.redactor)];
  const changeOf = ({ live, object, detail }: Preview): PlannedChange => ({
    ...idOf(live),
    action: "updated",
    stage: "main",
    rolls: isRolling(live) && !sameTemplate(templateOf(live), templateOf(object)),
    reason: detail,
    diff: textDiff(toYaml(masked(asManifest(live))), toYaml(masked(asManifest(object)))),
  });
  return {
    outcome: "succeeded",
    resources: previews.map(({ live, changed }) => ({ ...idOf(live), action: changed ? "updated" : "unchanged" })),
    changes: previews.filter(({ changed }) => changed).map(changeOf),
    manifests: previews.map(({ object }) => asManifest(object)).filter((object) => !holdsEncrypted(object)),
  };
}
