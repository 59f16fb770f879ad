import { expect, test } from "vitest";
import type { ResourceResult } from "../../model/result.ts";
import { stepsAfter } from "./rollout-shared.ts";

test("no rollout command is suggested for a CronJob", () => {
  const waiting = { namespace: "prod", action: "updated", state: "waiting" } as const;
  const resources: ResourceResult[] = [
    { ...waiting, group: "batch", kind: "CronJob", name: "report" },
    { ...waiting, group: "apps", kind: "Deployment", name: "web" },
  ];
  const steps = stepsAfter({ outcome: "timed-out", namespace: "prod", resources, problems: [], warnings: [] });
  expect(steps.map(({ words }) => words)).toEqual([["rollout", "status", "deployment/web"]]);
});
