// What a chart learns of the release that it is rendered for.
import { keyOf } from "../../model/object.ts";
import type { Head, RenderedChart, StoredRevision } from "../../model/record.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { inventoryOf } from "../../release/inventory.ts";
import { currentOf, hasPassed } from "../../release/revisions.ts";
import type { ChartTarget } from "../../sources/options.ts";

export function chartTargetOf(session: ReleaseSession, readHead: () => Promise<Head>, adopt?: boolean): ChartTarget {
  let inventory: ReturnType<typeof inventoryOf> | undefined;
  return {
    cluster: session.cluster,
    redactor: session.redactor,
    adopt,
    note: (message) => session.emit({ type: "note", message }),
    async historyOf({ name, chart }) {
      const { revisions } = await readHead();
      const chartIn = (revision: StoredRevision | undefined): RenderedChart | undefined =>
        revision?.charts?.find((one) => one.name === name && one.chart === chart);
      const current = chartIn(currentOf(revisions));
      const lastRevision = Math.max(0, ...revisions.map((one) => chartIn(one)?.revision ?? 0));
      // A chart that has left the release and comes back is installed again.
      if (chartIn(revisions.findLast(hasPassed))) return { hasRun: true, current, lastRevision };
      const { readHelmRecord } = await import("../../release/helm-record.ts");
      const helm = await readHelmRecord(session, { name, namespace: session.namespace });
      if (helm?.chart !== chart) return { hasRun: false, current, lastRevision };
      return { hasRun: helm.hasRun, current, lastRevision: Math.max(lastRevision, helm.latest.number) };
    },
    async entryOf(id) {
      const head = await readHead();
      return (inventory ??= inventoryOf(head.inventory)).get(keyOf(id));
    },
  };
}
