// What a plan would do with traffic, and what its checks could show of today's.

import type { Session } from "../kube/runtime.ts";
import { idOf, type Key, keyOf, nameOf } from "../model/object.ts";
import type { PlannedStep, PlannedTraffic } from "../model/result.ts";
import type { Step } from "../plan/steps.ts";
import { type Change, type Plan, valuesAt } from "../plan/types.ts";

function plannedStepsOf(step: Step, key: Key): PlannedStep[] {
  if (step.type === "hold") return step.marks?.[key] ? [{ type: "hold" }] : [];
  if (step.type !== "observe" || !step.keys.includes(key)) return [];
  const position = step.canary?.shares[key];
  if (!position) return step.stage === "observe" ? [{ type: "observe", for: step.for }] : [];
  const { share, wanted, replicas: pods } = position;
  return [{ type: "canary", for: step.for, share, wanted, pods }];
}

/** The forecast is for the canary's steps where there are any, since those decide before most users are reached. */
async function forecastsOf(
  session: Session,
  { checks }: Change,
  planned: readonly PlannedStep[],
): Promise<PlannedTraffic["forecasts"]> {
  const { list = [], prometheus, running } = checks ?? {};
  const timed = planned.filter((step) => step.type !== "hold");
  const shared = timed.flatMap((step) =>
    step.type === "canary" ? [{ share: step.share / 100, duration: step.for }] : [],
  );
  const steps = shared.length > 0 ? shared : timed.map((step) => ({ share: 1, duration: step.for }));
  const counters = list.filter((check) => "requests" in check);
  if (!running || counters.length === 0 || steps.length === 0) return [];
  const { forecast } = await import("../metrics/forecast.ts");
  return Promise.all(
    counters.map(async (check) => ({
      check: check.name,
      text: session.redactor.text(await forecast(session, prometheus, check, running, steps)),
    })),
  );
}

export async function previewTraffic(session: Session, { steps, changes }: Plan): Promise<PlannedTraffic[]> {
  const keys = new Set(steps.flatMap((step) => (step.type === "observe" ? step.keys : [])));
  const weighted = steps.flatMap((step) =>
    step.type === "route" ? step.routes.filter((route) => route.router === "gateway") : [],
  );
  const previews = valuesAt(changes, [...keys]).map(async (change): Promise<PlannedTraffic[]> => {
    const planned = steps.flatMap((step) => plannedStepsOf(step, change.key));
    if (planned.length === 0) return [];
    const own = weighted.filter(({ weights }) => weights.some(({ deployment }) => keyOf(deployment) === change.key));
    return [
      {
        object: idOf(change.object),
        routes: [...new Set(own.flatMap(({ routes }) => routes.map(({ object }) => nameOf(object))))],
        steps: planned,
        forecasts: await forecastsOf(session, change, planned),
      },
    ];
  });
  return (await Promise.all(previews)).flat();
}
