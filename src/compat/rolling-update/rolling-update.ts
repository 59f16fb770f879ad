import { patchWorkloads } from "../../commands/rollout/change.ts";
import { dryRunOutcome } from "../../commands/rollout/dry-run.ts";
import { requirePermissions } from "../../commands/rollout/find.ts";
import type { RolloutResult } from "../../commands/rollout/options.ts";
import { operate, type PartialResult } from "../../commands/session.ts";
import { millisecondsOf, onFailureOf, waitOptionsOf } from "../../commands/validate.ts";
import { pauseAll } from "../../engine/recover.ts";
import { outcomeOfError } from "../../kube/outcome.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import { ROLLING_UPDATE } from "../../model/marks.ts";
import { idOf, type KubeObject, type Manifest, nameOf } from "../../model/object.ts";
import { about, Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import type { PlannedChange } from "../../model/result.ts";
import { needsFor, watchPermissions } from "../../plan/permissions.ts";
import { readReleasesBehind } from "../../release/behind.ts";
import { fieldsAt, numberAt, withValue } from "../../util/data.ts";
import { takeSnapshot } from "../../watch/snapshot.ts";
import type { WaitOptions } from "../../watch/watcher.ts";
import { resumed } from "../../workloads/pause.ts";
import { readWorkload } from "../../workloads/workload.ts";
import { find } from "./find.ts";
import {
  dryRunMigration,
  migrationPermissions,
  movePods,
  planMigration,
  type RcMigration,
  replacementFor,
  storeDeployment,
} from "./migration.ts";
import { readFile } from "./new-template.ts";
import { checkOptions, type RollingUpdateOptions } from "./options.ts";
import { planUpdate } from "./plan-update.ts";
import { noteFor, oldRevision, rollbackFor, type Update, updated, updating } from "./update.ts";

export type { RollingUpdateOptions } from "./options.ts";

type UpdateContext = {
  options: RollingUpdateOptions;
  waits: WaitOptions;
  minReadySeconds?: number;
  update?: Update;
  file?: Manifest;
};

/** The planned changes to the autoscalers and the ReplicationController. */
function sideChanges({ deployment, controller, autoscalers }: RcMigration): PlannedChange[] {
  const about = (object: KubeObject, action: PlannedChange["action"], reason: string): PlannedChange => ({
    ...idOf(object),
    action,
    stage: "main",
    reason,
  });
  return [
    ...autoscalers.map(({ object }) => about(object, "updated", `to scale ${nameOf(deployment)}`)),
    ...(controller ? [about(controller, "pruned", `its pods go to ${nameOf(deployment)}`)] : []),
  ];
}

function withSideChanges(outcome: PartialResult<RolloutResult>, migration: RcMigration): PartialResult<RolloutResult> {
  const own = <T extends object>(entry: T): T =>
    migration.deployment.metadata.uid ? entry : { ...entry, action: "created" };
  const sides = sideChanges(migration);
  return {
    ...outcome,
    resources: [
      ...(outcome.resources ?? []).map(own),
      ...sides.map(({ group, kind, namespace, name, action, reason }) => ({
        group,
        kind,
        namespace,
        name,
        action,
        detail: reason,
      })),
    ],
    ...(outcome.changes && { changes: [...outcome.changes.map(own), ...sides] }),
  };
}

async function roll(session: Session, live: KubeObject, context: UpdateContext): Promise<PartialResult<RolloutResult>> {
  const { options, update, minReadySeconds, file } = context;
  const ruleOf = await readReleasesBehind(session, [live]);
  const snapshot = await takeSnapshot(session, live, context.waits.health, ruleOf(live));
  // The update period is added to the timeout, because kubectl's timeout did not count the pauses between pods.
  const pauses = (minReadySeconds ?? 0) * 1000 * (update?.replicas ?? numberAt(live, "spec", "replicas") ?? 1);
  const waits = { ...context.waits, timeout: context.waits.timeout && context.waits.timeout + pauses };
  const names = [options.newName, file?.object.metadata.name].flatMap((name) => name || []);
  const { number, ...write }: Update & { number?: number } = update
    ? { ...update, note: noteFor(snapshot, update.template, names) }
    : { ...rollbackFor(snapshot), minReadySeconds };
  const detail = update ? (options.image ?? "the new template") : `the template of revision ${number}`;
  const patching = updating(snapshot, write, detail);
  const onFailure = update ? onFailureOf(options.onFailure) : "keep";
  const old = oldRevision(snapshot);
  const outcome = await patchWorkloads(session, options, [patching], waits, { onFailure, targetOf: () => old });
  return { ...outcome, restored: number };
}

async function migrateAndRoll(
  session: Session,
  migration: RcMigration,
  context: UpdateContext,
): Promise<PartialResult<RolloutResult>> {
  const { deployment } = migration;
  const id = idOf(deployment);
  const watching =
    context.options.wait === false ? [] : watchPermissions({ object: deployment, type: TYPES.Deployment });
  const patching = needsFor(["patch"], TYPES.Deployment, id);
  await requirePermissions(session, [...migrationPermissions(migration), ...patching, ...watching]);
  await dryRunMigration(session, migration);
  const stored = await storeDeployment(session, migration);
  try {
    await movePods(session, { ...migration, deployment: stored });
    const outcome = await roll(session, await readWorkload(session.cluster, id), context);
    const isHeld = outcome.outcome === "interrupted" && !outcome.paused?.length;
    return withSideChanges(
      {
        ...outcome,
        // `refused` would say that nothing was changed, but the pods have moved.
        outcome: outcome.outcome === "refused" ? "failed" : outcome.outcome,
        ...(isHeld && { paused: await pauseAll(session, [id]) }),
      },
      migration,
    );
  } catch (error) {
    return { ...outcomeOfError(error, session.signal, true), paused: [id] };
  }
}

/**
 * Gives a ReplicationController's pods to a Deployment, unless that has been done, and then rolls out a new template or
 * rolls back to the old one. An abort leaves the Deployment paused, and another call goes on from any point.
 */
export function rollingUpdate(options: RollingUpdateOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) => {
    warnOf(session, checkOptions(options));
    const waits = waitOptionsOf(options);
    onFailureOf(options.onFailure);
    const period = millisecondsOf("--update-period", options.updatePeriod);
    const minReadySeconds = period === undefined ? undefined : Math.ceil(period / 1000);
    const file = (options.files ?? options.objects) ? await readFile(session, options) : undefined;

    const found = await find(session, options.name, options.newName);
    if (options.rollback && !found.deployment) {
      const message = "no rolling update of it has begun, so there is nothing to go back to";
      throw new Refusal({ code: "revision-not-found", ...about(found.controller), message });
    }
    const deployment = found.deployment ?? replacementFor(found.controller, found.name);
    const migration = await planMigration(session, deployment, found.controller);
    const update = options.rollback
      ? undefined
      : await planUpdate(session, deployment, { options, file, migration, minReadySeconds });
    const context = { options, waits, minReadySeconds, update, file };
    if (!migration) return roll(session, deployment, context);
    if (!options.dryRun) return migrateAndRoll(session, migration, context);
    const live = withValue(deployment, ["metadata", "annotations", ROLLING_UPDATE], undefined);
    const object = updated(live, update ?? { template: fieldsAt(live, "spec", "template") });
    return withSideChanges(dryRunOutcome(session, [{ live: resumed(live), object, changed: true }]), migration);
  });
}
