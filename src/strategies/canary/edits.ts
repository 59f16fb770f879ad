// The edits that stand while a canary takes its steps, beside those that move its traffic.

import { idOf, keyOf } from "../../model/object.ts";
import { boundFieldsOf, scaleTargetOf } from "../../plan/autoscalers.ts";
import type { StandingEdit } from "../../plan/steps.ts";
import type { Changes } from "../../plan/strategy.ts";
import type { Change } from "../../plan/types.ts";
import { numberAt } from "../../util/data.ts";
import type { Canary } from "./canaries.ts";

/** Keeps the stable version's autoscalers from taking its lighter load for a reason to shrink it. */
function floorsOf({ stable, replicas }: Canary, { changes, removals }: Changes): StandingEdit[] {
  return [...changes, ...removals].flatMap(({ type, live }) => {
    const fields = live && boundFieldsOf(live);
    if (!fields || scaleTargetOf(live) !== keyOf(stable)) return [];
    const floor = Math.min(replicas.stable, numberAt(live, "spec", fields.most) ?? Infinity);
    const isRaised = floor > (numberAt(live, "spec", fields.least) ?? 0);
    return isRaised ? [{ type, id: idOf(live), merge: { spec: { [fields.least]: floor } } }] : [];
  });
}

/** Each of a canary's own Services that has traffic by a route, with the Service that it stands beside. */
export function standInsOf(
  { backends, services }: Canary,
  changes: readonly Change[],
): { own: Change; beside: Change }[] {
  return backends.flatMap(({ service, canary }) => {
    const own = changes.find(({ key }) => key === keyOf({ ...service, name: canary }));
    const beside = services.find(({ key }) => key === keyOf(service));
    return own && beside ? [{ own, beside }] : [];
  });
}

/**
 * Prometheus often finds pods through their Service's labels or annotations, so the canary's own borrows them. It gives
 * them up at the switch, or the pods would be scraped twice.
 */
function loansOf(canary: Canary, changes: readonly Change[]): StandingEdit[] {
  return standInsOf(canary, changes).flatMap(({ own, beside }) => {
    const { labels = {}, annotations = {} } = beside.object.metadata;
    const scraping = Object.entries(annotations).filter(([key]) => key.startsWith("prometheus.io/"));
    const metadata = { labels, annotations: Object.fromEntries(scraping) };
    const isEmpty = Object.keys(labels).length + scraping.length === 0;
    return isEmpty ? [] : [{ type: own.type, id: idOf(own.object), merge: { metadata } }];
  });
}

export function editsOf(canaries: readonly Canary[], planned: Changes): StandingEdit[] {
  return canaries.flatMap((canary) => [...floorsOf(canary, planned), ...loansOf(canary, planned.changes)]);
}
