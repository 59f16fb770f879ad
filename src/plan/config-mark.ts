// Rolls a workload's pods when the release's ConfigMaps or Secrets that they use change, by a mark on the pod template.
import { createHmac } from "node:crypto";
import { isRolling, isTask } from "../model/kinds.ts";
import { CONFIG_MARK } from "../model/marks.ts";
import { keyOf, type KubeObject } from "../model/object.ts";
import { referencesOf, templatePathOf } from "../model/pod-template.ts";
import { type ConfigBase, isOnTrial } from "../model/record.ts";
import { extended, memoised, textAt, withValue } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { changesContent, configContentOf } from "./config-data.ts";
import { isAsRecorded, isInSync } from "./fingerprint.ts";
import { toDesired } from "./resolve.ts";
import type { Desired, LiveState } from "./types.ts";

export function keyedMark(salt: string, value: unknown): string {
  return createHmac("sha256", salt).update(digestOf(value)).digest("hex").slice(0, 16);
}

/** The keys of the ConfigMaps and Secrets that an object's containers read. */
export const configKeysOf = memoised((object: KubeObject): string[] => {
  const read = referencesOf(object).filter(({ kind, pull }) => (kind === "ConfigMap" || kind === "Secret") && !pull);
  return [
    ...new Set(read.map(({ kind, name }) => keyOf({ group: "", kind, namespace: object.metadata.namespace, name }))),
  ];
});

/** Works out the digests that `markConfig` will ask for, which are remembered. */
export function prepareMarks(all: readonly Desired[]): void {
  const read = new Set(all.flatMap(({ object }) => (isRolling(object) || isTask(object) ? configKeysOf(object) : [])));
  for (const { key, object } of all) if (read.has(key)) configContentOf(object);
}

/** The keys of everything that an object's pods name: config, claims, their account and their priority class. */
export function referencedKeysOf(object: KubeObject): string[] {
  return referencesOf(object).map(({ kind, name }) =>
    keyOf(
      kind === "PriorityClass"
        ? { group: "scheduling.k8s.io", kind, name }
        : { group: "", kind, namespace: object.metadata.namespace, name },
    ),
  );
}

/** What a deploy does to a ConfigMap or Secret that pods use. The contents are digests. */
type ConfigChange = {
  content: string;
  /** What the pods of a workload that is new to us have started with. */
  found: string;
  /** Changes whenever a deploy reverts an edit, since pods may have started with that. Then it is kept. */
  stamp?: string;
  /** What its own entry is to hold, so that a deploy which stops before the workloads is made up for by the next. */
  record?: ConfigBase;
};

function configChangeOf(config: Desired, state: LiveState, hasNewReader: boolean): ConfigChange {
  const { release, live, inventory, salt } = state;
  const { key, object, dormant } = config;
  const [running, entry] = [live.get(key), inventory.get(key)];
  const record = entry?.config;
  // A ConfigMap or Secret that is as recorded may have been read without its data.
  const isUntouched = isAsRecorded(config, state);
  const liveContent = configContentOf(isUntouched ? object : running);
  const content = dormant && !config.transient ? liveContent : configContentOf(object);
  const isRewritten = !dormant && !isUntouched && running !== undefined && changesContent(object, running);
  const earlier = isOnTrial(entry) ? record?.contents[key] : undefined;
  const found = earlier ?? (isRewritten || !running ? liveContent : content);
  if (!isRewritten) return { content, found, stamp: record?.mark, record };

  // An entry whose write is in doubt has no digest, and already has the stamp of that write.
  const wasEdited = entry?.digest !== undefined && !isInSync(entry, running, release);
  const stamp = wasEdited ? keyedMark(salt, [record?.mark ?? "", liveContent]) : record?.mark;
  const contents = hasNewReader ? { [key]: found } : {};
  return { content, found, stamp, record: hasNewReader || stamp ? { contents, mark: stamp } : undefined };
}

/** Gives each workload and task its config mark. It covers only what has changed since we first saw the workload, so adoption restarts nothing. */
export function markConfig(all: readonly Desired[], state: LiveState): Desired[] {
  const { live, inventory, salt } = state;
  const byKey = new Map(all.map((desired) => [desired.key, desired]));
  const readers = all.filter(({ object }) => isRolling(object) || isTask(object));
  const usedBy = memoised(({ object, settings }: Desired): Desired[] =>
    settings.restartOnConfig === false ? [] : configKeysOf(object).flatMap((key) => byKey.get(key) ?? []),
  );
  /** The config that its pods already read, and of which we have no record. */
  const unrecordedIn = ({ key }: Desired): string[] => {
    const running = live.get(key);
    const recorded = inventory.get(key)?.config?.contents;
    return running ? configKeysOf(running).filter((config) => !recorded?.[config]) : [];
  };
  const newlyRead = new Set(readers.flatMap(unrecordedIn));
  const changes = new Map(
    [...new Set(readers.flatMap(usedBy))].map((one) => [one.key, configChangeOf(one, state, newlyRead.has(one.key))]),
  );

  return all.map((desired) => {
    const { object, key } = desired;
    if (!isRolling(object) && !isTask(object)) {
      const config = changes.get(key)?.record;
      return config ? extended(desired, { config }) : desired;
    }
    const path = [...(templatePathOf(object) ?? []), "metadata", "annotations", CONFIG_MARK];
    const previous = inventory.get(key)?.config;
    const unrecorded = unrecordedIn(desired);
    const used = usedBy(desired).flatMap((config) => {
      const change = changes.get(config.key);
      if (!change) return [];
      // A task has run with what its manifests say, so a reverted edit does not run it again.
      const stamped = (content: string): string =>
        change.stamp && !isTask(object) ? `${content} ${change.stamp}` : content;
      const base =
        previous?.contents[config.key] ?? stamped(unrecorded.includes(config.key) ? change.found : change.content);
      return [{ key: config.key, base, now: stamped(change.content) }];
    });
    const baseMark = previous && used.length > 0 ? previous.mark : textAt(live.get(key), ...path);
    const changed = used.filter(({ base, now }) => base !== now).map((one) => `${one.key} ${one.now}`);
    const mark = changed.length > 0 ? keyedMark(salt, changed.toSorted()) : baseMark;
    const contents = Object.fromEntries(used.map((one) => [one.key, one.base]));
    const config = used.length > 0 ? { contents, mark: baseMark } : undefined;
    return mark === undefined
      ? extended(desired, { config })
      : toDesired({ ...desired, config, object: withValue(object, path, mark) }, desired.type);
  });
}
