// Decides whether a chart is being installed or upgraded, and which `.Release.Revision` it sees.
// Charts name Jobs by that number, so it must rise with each change. It must also stay while nothing changes.
import { isIdleHook } from "../../model/helm-hooks.ts";
import { CRD, isKind } from "../../model/kinds.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { containersOf } from "../../model/pod-template.ts";
import type { ChartVersion } from "../../model/result.ts";
import { withoutStringData } from "../../plan/resolve.ts";
import { at } from "../../util/data.ts";
import { digestOf } from "../../util/json.ts";
import type { ChartTarget, InputOptions } from "../options.ts";
import { parseDocuments } from "../yaml.ts";
import { objectIn } from "./crds.ts";

export type Rendered = { text: string; isUpgrade?: boolean; revision?: number; digest?: string };

/** The digest of what a deploy would apply, with the images that it sets. A chart's tests often have random names. */
function digestOfObjects(objects: readonly KubeObject[], images: InputOptions["images"]): string {
  const digests = objects
    .filter((object) => !isIdleHook({ object }))
    .map((object) =>
      digestOf([withoutStringData(object), containersOf(object).flatMap(({ name }) => at(images, String(name)) ?? [])]),
    );
  return digestOf(digests.toSorted());
}

/** Whether the release runs some of these objects already, as it does when they used to come through a pipe. */
async function isRunning(objects: readonly KubeObject[], target: ChartTarget, namespace: string): Promise<boolean> {
  const ids = objects.filter((object) => !isKind(object, CRD)).map((object) => ({ namespace, ...idOf(object) }));
  return (await Promise.all(ids.map(target.entryOf))).some((entry) => entry?.good !== undefined);
}

/** Renders an install as revision 1. An upgrade keeps the current revision if that gives what it gave before. */
export async function atRevision(
  render: (revision: number, isUpgrade: boolean) => Promise<string>,
  chart: ChartVersion,
  target: ChartTarget,
  { namespace, images }: Pick<InputOptions, "images"> & { namespace: string },
): Promise<Rendered> {
  const renderAt = async (revision: number, isUpgrade: boolean): Promise<Rendered & { objects: KubeObject[] }> => {
    const text = await render(revision, isUpgrade);
    const objects = parseDocuments(text, chart.chart).documents.flatMap((document) => objectIn(document) ?? []);
    return { text, isUpgrade, revision, objects, digest: digestOfObjects(objects, images) };
  };
  const { hasRun, current, lastRevision } = await target.historyOf(chart);
  if (!hasRun) {
    const install = await renderAt(1, false);
    if (!(await isRunning(install.objects, target, namespace))) return install;
  }
  if (current?.revision && current.version === chart.version) {
    const repeat = await renderAt(current.revision, true);
    if (repeat.digest === current.digest) return repeat;
  }
  return renderAt(Math.max(lastRevision, 1) + 1, true);
}
