// Rolls a workload's pods when the release's ConfigMaps or Secrets that they use change, by a mark on the pod template.
import { createHmac } from "node:crypto";
import { isRolling, isTask } from "../model/kinds.ts";
import { CONFIG_MARK } from "../model/marks.ts";
import { keyOf, type KubeObject } from "../model/object.ts";
import { referencesOf, templatePathOf } from "../model/pod-template.ts";
import { fieldsAt, textAt, withValue } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { isAsRecorded } from "./fingerprint.ts";
import { toDesired } from "./resolve.ts";
import type { Desired, LiveState } from "./types.ts";

export function keyedMark(salt: string, value: unknown): string {
  return createHmac("sha256", salt).update(digestOf(value)).digest("hex").slice(0, 16);
}

/** The keys of the ConfigMaps and Secrets that an object's containers read. */
export function configKeysOf(object: KubeObject): string[] {
  const read = referencesOf(object).filter(({ kind, pull }) => (kind === "ConfigMap" || kind === "Secret") && !pull);
  return [
    ...new Set(read.map(({ kind, name }) => keyOf({ group: "", kind, namespace: object.metadata.namespace, name }))),
  ];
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

export function configContentOf(config: KubeObject | undefined): string {
  return config ? digestOf([fieldsAt(config, "data"), fieldsAt(config, "binaryData")]) : "absent";
}

/** Gives each workload and task its config mark. It covers only what has changed since we first saw the workload, so adoption restarts nothing. */
export function markConfig(all: readonly Desired[], { live, inventory, salt }: LiveState): Desired[] {
  const byKey = new Map(all.map((desired) => [desired.key, desired]));
  const liveContentOf = (config: Desired): string => {
    const running = live.get(config.key);
    // A ConfigMap or Secret that is as recorded may have been read without its data.
    return configContentOf(isAsRecorded(config, inventory.get(config.key), running) ? config.object : running);
  };
  const contents = new Map<Desired, string>();
  const contentOf = (config: Desired): string => {
    const content = contents.get(config) ?? (config.dormant ? liveContentOf(config) : configContentOf(config.object));
    contents.set(config, content);
    return content;
  };

  return all.map((desired) => {
    const { object, key, settings } = desired;
    if (!isRolling(object) && !isTask(object)) return desired;
    const path = [...(templatePathOf(object) ?? []), "metadata", "annotations", CONFIG_MARK];
    const running = live.get(key);
    const inUse = running ? configKeysOf(running) : [];
    const used =
      settings.restartOnConfig === false ? [] : configKeysOf(object).flatMap((config) => byKey.get(config) ?? []);
    const previous = used.length > 0 ? inventory.get(key)?.config : undefined;
    const baseMark = previous ? previous.mark : textAt(running, ...path);
    const base = Object.fromEntries(
      used.map((config) => [
        config.key,
        previous?.contents[config.key] ?? (inUse.includes(config.key) ? liveContentOf(config) : contentOf(config)),
      ]),
    );
    const changed = used
      .filter((config) => base[config.key] !== contentOf(config))
      .map((config) => `${config.key} ${contentOf(config)}`);
    const mark = changed.length > 0 ? keyedMark(salt, changed.toSorted()) : baseMark;
    const config = used.length > 0 ? { contents: base, mark: baseMark } : undefined;
    return mark === undefined
      ? { ...desired, config }
      : toDesired({ ...desired, config, object: withValue(object, path, mark) }, desired.type);
  });
}
