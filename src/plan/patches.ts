// The plan of a workload command: a small edit to each workload in turn, and then the verdict on them all.

import type { HealthRule } from "../model/judging.ts";
import { type Key, keyOf, type KubeObject } from "../model/object.ts";
import type { ResourceType } from "../model/resource-type.ts";
import { toDesired } from "./resolve.ts";
import type { StepOf, Work } from "./steps.ts";
import { byKey, type Change, keysOf, type Plan } from "./types.ts";
import { withStepDeadlines } from "./work.ts";

export type WorkloadEdit = Pick<StepOf<"patch">, "patch" | "leaves"> &
  Pick<Change, "reason" | "rollout" | "awaited"> & {
    live: KubeObject;
    type: ResourceType;
    /** Its release's rule for it, which then gives the verdict. */
    healthRule?: HealthRule;
    /** No controller will replace its pods, so a step does. */
    replacesPods?: boolean;
  };

function changeOf({ live, type, healthRule, reason, rollout = "new", awaited }: WorkloadEdit): Change {
  const desired = toDesired({ object: live, reason, awaited }, type);
  return {
    ...desired,
    // The annotation speaks to deploys. A command that names the workload wants its verdict.
    settings: { ...desired.settings, wait: undefined, healthRule },
    action: "updated",
    toApply: live,
    write: true,
    live,
    adopted: false,
    keepReplicas: false,
    differsFromLastGood: true,
    rollout,
  };
}

export function planPatches(edits: readonly WorkloadEdit[], wait: boolean, timeout: number | undefined): Plan {
  const changes = edits.map(changeOf);
  const keysWhere = (test: (edit: WorkloadEdit) => boolean): Key[] => edits.filter(test).map(({ live }) => keyOf(live));
  const verdicts: Work[] = [
    ...keysWhere(({ replacesPods }) => replacesPods === true).map((key) => ({ type: "replace-pods" as const, key })),
    { type: "await", keys: keysWhere(({ replacesPods }) => !replacesPods) },
  ];
  const works: Work[] = [
    ...edits.map(({ live, patch, leaves }) => ({ type: "patch" as const, key: keyOf(live), patch, leaves })),
    ...(wait ? verdicts : []),
  ];
  const steps = works.map((work, index) => ({
    ...work,
    id: `${index + 1}`,
    component: "",
    after: index > 0 ? [`${index}`] : [],
  }));
  return {
    changes: byKey(changes),
    removals: {},
    stages: {},
    components: [{ name: "", changes: keysOf(changes), removals: [] }],
    steps: withStepDeadlines(steps, timeout),
    forgotten: [],
    skipped: [],
  };
}
