// What a chart learns of the release that it is rendered for.
import { keyOf } from "../../model/object.ts";
import type { Head } from "../../model/record.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { inventoryOf } from "../../release/inventory.ts";
import { hasPassed } from "../../release/revisions.ts";
import type { ChartTarget } from "../../sources/options.ts";

export function chartTargetOf(session: ReleaseSession, readHead: () => Promise<Head>, adopt?: boolean): ChartTarget {
  let inventory: ReturnType<typeof inventoryOf> | undefined;
  return {
    cluster: session.cluster,
    adopt,
    note: (message) => session.emit({ type: "note", message }),
    async hasRun(name) {
      // A chart that has left the release and comes back is installed again.
      const running = (await readHead()).revisions.findLast(hasPassed);
      if (running?.charts?.some((chart) => chart.name === name)) return true;
      const { readHelmRecord } = await import("../../release/helm-record.ts");
      return (await readHelmRecord(session, { name, namespace: session.namespace }))?.hasRun ?? false;
    },
    async entryOf(id) {
      const head = await readHead();
      return (inventory ??= inventoryOf(head.inventory)).get(keyOf(id));
    },
  };
}
