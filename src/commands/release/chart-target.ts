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
    redactor: session.redactor,
    adopt,
    note: (message) => session.emit({ type: "note", message }),
    async hasRun({ name, chart }) {
      // A chart that has left the release and comes back is installed again.
      const running = (await readHead()).revisions.findLast(hasPassed);
      if (running?.charts?.some((one) => one.name === name && one.chart === chart)) return true;
      const { readHelmRecord } = await import("../../release/helm-record.ts");
      const helm = await readHelmRecord(session, { name, namespace: session.namespace });
      return helm?.chart === chart && helm.hasRun;
    },
    async entryOf(id) {
      const head = await readHead();
      return (inventory ??= inventoryOf(head.inventory)).get(keyOf(id));
    },
  };
}
