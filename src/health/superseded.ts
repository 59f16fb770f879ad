import { isRolling } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { RESTARTED_AT, sameTemplate, templateOf } from "../model/pod-template.ts";
import { at, isFields } from "../util/data.ts";
import { failed } from "./conditions.ts";
import type { Health } from "./types.ts";

/** Whether each value that the manifest declares is still as the server stored it. Others may add to it. */
function stillHolds(declared: unknown, stored: unknown, current: unknown): boolean {
  if (Array.isArray(declared)) {
    const twin = (list: unknown, item: unknown, index: number): unknown => {
      if (!Array.isArray(list)) return undefined;
      const name = at(item, "mountPath") === undefined ? at(item, "name") : undefined;
      return name === undefined ? list[index] : list.find((other) => at(other, "name") === name);
    };
    return declared.every((item, index) => stillHolds(item, twin(stored, item, index), twin(current, item, index)));
  }
  if (!isFields(declared)) return stored === current;
  return Object.entries(declared).every(
    ([key, child]) => key === RESTARTED_AT || stillHolds(child, at(stored, key), at(current, key)),
  );
}

/**
 * Fails a workload whose template someone else changed or undid. It may well become healthy, but not with our version.
 */
export function supersededHealth(
  declared: KubeObject,
  before: KubeObject | undefined,
  stored: KubeObject,
  current: KubeObject,
): Health | undefined {
  if (!isRolling(current) || current.metadata.generation === stored.metadata.generation) return undefined;
  const same = (a: KubeObject, b: KubeObject): boolean => sameTemplate(templateOf(a), templateOf(b), [RESTARTED_AT]);
  if (same(stored, current)) return undefined;
  if (!(before && same(before, current)) && stillHolds(templateOf(declared), templateOf(stored), templateOf(current)))
    return undefined;
  return failed({
    code: "superseded",
    message: "someone else changed its pod template during the rollout, so this version is not the one that runs",
    hint: "Find out who with tiderun rollout history, then deploy again.",
  });
}
