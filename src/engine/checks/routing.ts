// The check that a plan cuts off no traffic. Its rules are in `plan/routing.ts`.

import { isKind, isWorkload } from "../../model/kinds.ts";
import { type Key, keyOf } from "../../model/object.ts";
import { isOnTrial } from "../../model/record.ts";
import { indexByPodLabels } from "../../model/selector.ts";
import type { RoutingFinding } from "../../plan/routing.ts";
import { mayCreatePods } from "../../plan/stages.ts";
import type { Check } from "../profile.ts";
import { checkBackends } from "./backends.ts";
import { checkServices } from "./services.ts";

/** Gives the check. With `warn`, nothing is refused, and the verdict on each Service decides. */
export function routingCheck(onBreak: "refuse" | "warn"): Check {
  return async (session, planned, { outsiders, state }) => {
    const mayAppear = planned.changes.some(({ object }) => mayCreatePods(object));
    // With no record, there is no telling a Service that was always broken from one that the last deploy broke.
    const isUnproven = (key: Key): boolean => !state.release || isOnTrial(state.inventory.get(key));
    const [routes, services] = await Promise.all([
      checkBackends(session, planned, outsiders, mayAppear),
      checkServices(session, planned, outsiders, mayAppear, isUnproven),
    ]);
    const findings = [...routes, ...[...services.values()].flatMap((one) => one.findings)];
    const isRefused = ({ breaks }: RoutingFinding): boolean => breaks && onBreak === "refuse";
    const selectedBy = indexByPodLabels(planned.changes.map(({ toApply }) => toApply).filter(isWorkload));
    const selected = new Set(
      planned.changes
        .filter(({ toApply }) => isKind(toApply, "Service"))
        .flatMap(({ toApply }) => selectedBy(toApply).map(keyOf)),
    );
    return {
      problems: findings.filter(isRefused).map(({ problem }) => problem),
      warnings: findings.filter((one) => !isRefused(one)).map(({ problem }) => problem),
      annotate(change) {
        const backends = services.get(change.key)?.backends;
        if (backends) return { ...change, backends, differsFromLastGood: true };
        return selected.has(change.key) ? { ...change, isBackend: true } : change;
      },
    };
  };
}
