// With no record to go by, a krane deploy keeps on the objects themselves what the next one needs to know.
import { isKind, isRolling, isTask } from "../../model/kinds.ts";
import { CONFIG_MARK, LAST_APPLIED } from "../../model/marks.ts";
import { type KubeObject, nameOf, withAnnotations } from "../../model/object.ts";
import { templatePathOf } from "../../model/pod-template.ts";
import { changesContent } from "../../plan/config-data.ts";
import { configKeysOf } from "../../plan/config-mark.ts";
import { toDesired } from "../../plan/resolve.ts";
import type { Desired, Live } from "../../plan/types.ts";
import { fieldsAt, textAt, withValue } from "../../util/data.ts";
import { digestOf, toJson } from "../../util/json.ts";

export const EJSON_KEYS = "Secret/ejson-keys";

/** The server allows 256 KiB of annotations. The rest is left for those that controllers add. */
const ANNOTATION_ROOM = 240 * 1024;

/** What `kubectl apply` would have recorded. It removes dropped fields by their keys, so a Secret's values stay out. */
export function lastAppliedOf(object: KubeObject): string {
  const blanked = Object.fromEntries(Object.keys(fieldsAt(object, "data")).map((key) => [key, ""]));
  const copy = toJson(isKind(object, "Secret") ? { ...object, data: blanked } : object);
  const size = Buffer.byteLength(copy) + Buffer.byteLength(toJson(object.metadata.annotations ?? {}));
  // Even an empty copy makes the object prunable.
  return size <= ANNOTATION_ROOM ? copy : "{}";
}

/** The annotation is what makes an object prunable, by krane and by us. As in krane, a method override goes without. */
export function withLastApplied(desired: Desired): Desired {
  const { object, settings, type } = desired;
  if (settings.deployMethod || nameOf(object) === EJSON_KEYS) return desired;
  return toDesired({ ...desired, object: withAnnotations(object, { [LAST_APPLIED]: lastAppliedOf(object) }) }, type);
}

/**
 * Restarts the workloads that ask for it. Changed config gets the random `stamp`, and pods carry the stamps of what they
 * read. So a deploy that stops between the two writes is made up for by the next, and no mark derives from a Secret.
 */
export function withConfigStamps(all: readonly Desired[], live: Live, stamp: string): Desired[] {
  const hasPods = ({ object }: Desired): boolean => isRolling(object) || isTask(object);
  const watchedBy = (one: Desired): string[] =>
    hasPods(one) && one.settings.restartOnConfig ? configKeysOf(one.object) : [];
  const watched = new Set(all.flatMap(watchedBy));
  const stamps = new Map(
    all
      .filter(({ key }) => watched.has(key))
      .map(({ key, object }) => {
        const before = live.get(key);
        const hasChanged = before && changesContent(object, before);
        return [key, hasChanged ? stamp : before?.metadata.annotations?.[CONFIG_MARK]];
      }),
  );
  return all.map((one) => {
    const path = [...((hasPods(one) && templatePathOf(one.object)) || []), "metadata", "annotations", CONFIG_MARK];
    const read = watchedBy(one).flatMap((key) => stamps.get(key) ?? []);
    // Dropping a mark that the pods have would restart them too.
    const present = hasPods(one) ? textAt(live.get(one.key), ...path) : stamps.get(one.key);
    const mark = read.length > 0 ? digestOf(read.toSorted()) : present;
    return mark === undefined ? one : toDesired({ ...one, object: withValue(one.object, path, mark) }, one.type);
  });
}
