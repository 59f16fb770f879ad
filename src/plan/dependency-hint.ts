// Explains the commonest failure of a first install: a migration that runs before its database exists.

import { DEPENDS_ON } from "../model/dependencies.ts";
import { isKind, isWorkload } from "../model/kinds.ts";
import { type Key, type KubeObject, nameOf } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import { itemsAt } from "../util/data.ts";
import { configKeysOf } from "./config-mark.ts";
import { plainNameOf } from "./dependencies.ts";
import { serves } from "./exemptions.ts";
import type { Change } from "./types.ts";

/** The words in the commands and variables of an object's containers, and in the config that they read. */
function wordsReadBy(object: KubeObject, changes: ReadonlyMap<Key, Change>): string[] {
  const containers = containersOf(object);
  const config = configKeysOf(object).flatMap((key) => changes.get(key)?.object ?? []);
  const texts = [
    ...containers.flatMap(({ command, args }) => [command, args].flat()),
    ...containers.flatMap((container) => itemsAt(container, "env").map(({ value }) => value)),
    ...config.flatMap(({ kind, data }) =>
      Object.values(Object(data)).map((value) => (kind === "Secret" ? Buffer.from(String(value), "base64") : value)),
    ),
  ];
  return texts.join("\n").split(/[^\w.-]+/);
}

/** Whether the word is the Service's host name, that of a StatefulSet's pod behind it, or the variable with its address. */
function isAddressOf({ metadata: { name, namespace } }: KubeObject, word: string, from: string | undefined): boolean {
  const host = word.replace(/^[\w-]+-\d+\./, "");
  const isQualified = (one: string): boolean =>
    one === `${name}.${namespace}` || `${one}.`.startsWith(`${name}.${namespace}.svc.`);
  const variable = `${name.toUpperCase().replaceAll("-", "_")}_SERVICE_HOST`;
  return [word, host].some((one) => isQualified(one) || (from === namespace && (one === name || one === variable)));
}

/** The annotation that a task lacks, if it names a Service whose workload does not exist and is still `unwritten`. */
export function dependencyHint(
  task: KubeObject,
  changes: ReadonlyMap<Key, Change>,
  isUnwritten: (change: Change) => boolean,
): string | undefined {
  const all = [...changes.values()];
  const coming = all.filter((one) => isWorkload(one.object) && one.action === "created" && isUnwritten(one));
  if (coming.length === 0) return undefined;
  const { namespace } = task.metadata;
  const words = [...new Set(wordsReadBy(task, changes))];
  const found = all.flatMap(({ object: service, live }) => {
    if (!isKind(service, "Service")) return [];
    // A live Service in front of a new version of a Deployment still has the old version behind it.
    const backends = coming.filter(({ object, standby }) => serves(service, object) && !(live && standby));
    const isNamed = backends.length > 0 && words.some((word) => isAddressOf(service, word, namespace));
    return isNamed ? [{ service, backends }] : [];
  });
  if (found.length === 0) return undefined;

  const workloads = [...new Set(found.flatMap(({ backends }) => backends))].map(({ object }) =>
    [object.metadata.namespace !== namespace && object.metadata.namespace, object.kind, plainNameOf(object)]
      .filter(Boolean)
      .join("/"),
  );
  const services = found.map(({ service }) => nameOf(service)).join(" and ");
  const value = [task.metadata.annotations?.[DEPENDS_ON], ...workloads].filter((one) => one && one !== "none");
  return `It names ${services}, but runs before ${workloads.join(" and ")} exists. If it needs that, annotate it ${DEPENDS_ON}: ${value.join(", ")}`;
}
