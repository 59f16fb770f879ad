// The part of a dry run that makes sure that what a manifest has dropped would go.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { ApiError, hasCode } from "../kube/api-error.ts";
import { type Runtime, warnOf } from "../kube/runtime.ts";
import { MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import {
  fieldNamesOf,
  isHeadless,
  leftByAppliers,
  type Lingering,
  lingeringIn,
  twinOf,
  withoutDefaults,
} from "../plan/dropped-fields.ts";
import type { Change } from "../plan/types.ts";
import { groupBy } from "../util/data.ts";

/** The problem of fields that only `--force-conflicts` can remove. */
export function applierProblem(change: Change, live: KubeObject): Problem | undefined {
  const fields = leftByAppliers(live, change.toApply);
  const [first] = fields;
  return (
    first && {
      code: "field-conflict",
      ...locationOf(change),
      message: `the manifest does not have ${fieldNamesOf(fields)}, which "${first.sharedWith}" applied and would keep`,
      hint: "Stop that tool from deploying this object, and take its fields over, once, with --force-conflicts.",
    }
  );
}

/**
 * The dropped fields that the server would put back from the old object. It costs a request only when a dropped field
 * has kept its value. One that stays for another reason is a warning.
 */
export async function restoredFields(
  runtime: Runtime,
  change: Change,
  { live, result, owners }: { live: KubeObject; result: KubeObject; owners: readonly ManagedFieldsEntry[] },
): Promise<Lingering[]> {
  const { type, toApply } = change;
  const warn = (fields: readonly Lingering[], why: string): void => {
    const message = `the manifest drops ${fieldNamesOf(fields)}, but the value stays: ${why}`;
    warnOf(runtime, [{ code: "field-stays", ...locationOf(change), message }]);
  };
  const lingering = lingeringIn(result, live, toApply, owners);
  if (lingering.some(isHeadless)) return lingering.filter(isHeadless);

  // To drop a field that a controller shares is the usual way of handing it over.
  const byManager = groupBy(lingering, ({ sharedWith }) => sharedWith);
  for (const [manager, fields] of byManager) if (manager) warn(fields, `"${manager}" manages it too`);
  const unowned = byManager.get(undefined);
  if (!unowned) return [];
  try {
    const options = { dryRun: true, manager: MANAGER, signal: runtime.signal };
    return withoutDefaults(unowned, await runtime.cluster.create(type, twinOf(toApply), options), live.metadata.name);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // Some kinds, such as a CRD, are invalid under any other name. They put nothing back but defaults.
    if (!hasCode(error, 422)) warn(unowned, "it may be the default, but the dry run that would tell was refused");
    return [];
  }
}

export function restoredProblem(change: Change, names: string): Problem {
  return {
    code: "field-stays",
    ...locationOf(change),
    message: `${names} cannot be dropped, because the server puts the old value back`,
    hint: 'Set the value that you want, or annotate the object with tiderun.dev/replace: "true" to have it deleted and created again.',
  };
}
