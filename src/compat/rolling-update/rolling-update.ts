import { change } from "../../commands/rollout/change.ts";
import { dryRunOutcome } from "../../commands/rollout/dry-run.ts";
import { requirePermissions } from "../../commands/rollout/find.ts";
import type { RolloutResult } from "../../commands/rollout/options.ts";
import { recover } from "../../commands/rollout/recover.ts";
import { operate, type PartialResult, type Session, warnOf } from "../../commands/session.ts";
import { millisecondsOf, onFailureOf, waitOptionsOf } from "../../commands/validate.ts";
import { pauseAll } from "../../engine/pause.ts";
import { outcomeOfError } from "../../kube/outcome.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import { ROLLING_UPDATE } from "../../model/marks.ts";
import { idOf, type KubeObject, type Manifest, nameOf } from "../../model/object.ts";
import { about, Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import type { PlannedChange } from "../../model/result.ts";
import { needs, watchPermissions } from "../../plan/permissions.ts";
import { fieldsAt, numberAt, withValue } from "../../util/data.ts";
import { takeSnapshot } from "../../watch/snapshot.ts";
import { resumed } from "../../workloads/pause.ts";
import { readWorkload } from "../../workloads/workload.ts";
import { find } from "./find.ts";
import {
  type Handover,
  handoverPermissions,
  heirOf,
  movePods,
  planHandover,
  storeHeir,
  tryHandover,
} from "./migration.ts";
import { checkOptions, type RollingUpdateOptions } from "./options.ts";
import { prepare } from "./prepare.ts";
import { noteFor, oldRevision, rollbackFor, stepFor, type Update, updated } from "./update.ts";
import { readFile } from "./wanted.ts";

export type { RollingUpdateOptions } from "./options.ts";

type Job = {
  options: RollingUpdateOptions;
  limits: WaitOptions;
  minReadySeconds?: number;
  update?: Update;
  file?: Manifest;
};

/** The planned changes to the autoscalers and the ReplicationController. */
function sideChanges({ deployment, controller, autoscalers }: Handover): PlannedChange[] {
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

function withSides(outcome: PartialResult<RolloutResult>, handover: Handover): PartialResult<RolloutResult> {
  const own = <T extends object>(entry: T): T =>
    handover.deployment.metadata.uid ? entry : { ...entry, action: "created" };
  const sides = sideChanges(handover);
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

async function roll(session: Session, live: KubeObject, job: Job): Promise<PartialResult<RolloutResult>> {
  const { options, update, minReadySeconds, file } = job;
  const look = await takeSnapshot(session, live, job.limits.policy);
  // The update period is added to the timeout, because kubectl's timeout did not count the pauses between pods.
  const pauses = (minReadySeconds ?? 0) * 1000 * (update?.replicas ?? numberAt(live, "spec", "replicas") ?? 1);
  const limits = { ...job.limits, timeout: job.limits.timeout && job.limits.timeout + pauses };
  const names = [options.newName, file?.object.metadata.name].flatMap((name) => name || []);
  const { number, ...write }: Update & { number?: number } = update
    ? { ...update, note: noteFor(look, update.template, names) }
    : { ...rollbackFor(look), minReadySeconds };
  const detail = update ? (options.image ?? "the new template") : `the template of revision ${number}`;
  const step = stepFor(session, look, write, detail);
  const onFailure = update ? onFailureOf(options.onFailure) : "keep";
  const old = oldRevision(look);
  const outcome = await change(session, options, { steps: [step], limits }, (changed) =>
    recover(session, changed, { limits, onFailure, wayBack: () => old }),
  );
  return { ...outcome, restored: number };
}

async function handOverAndRoll(session: Session, handover: Handover, job: Job): Promise<PartialResult<RolloutResult>> {
  const { deployment } = handover;
  const id = idOf(deployment);
  const watching = job.options.wait === false ? [] : watchPermissions({ object: deployment, type: TYPES.Deployment });
  const patching = needs(["patch"], TYPES.Deployment, id.namespace);
  await requirePermissions(session, [...handoverPermissions(handover), ...patching, ...watching]);
  await tryHandover(session, handover);
  const stored = await storeHeir(session, handover);
  try {
    await movePods(session, { ...handover, deployment: stored });
    const outcome = await roll(session, await readWorkload(session.cluster, id), job);
    const isHeld = outcome.outcome === "interrupted" && !outcome.paused?.length;
    return withSides(
      {
        ...outcome,
        // `refused` would say that nothing was changed, but the pods have moved.
        outcome: outcome.outcome === "refused" ? "failed" : outcome.outcome,
        ...(isHeld && { paused: await pauseAll(session, [id]) }),
      },
      handover,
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
    const limits = waitOptionsOf(options);
    onFailureOf(options.onFailure);
    const period = millisecondsOf("--update-period", options.updatePeriod);
    const minReadySeconds = period === undefined ? undefined : Math.ceil(period / 1000);
    const file = (options.files ?? options.objects) ? await readFile(session, options) : undefined;

    const found = await find(session, options.name, options.newName);
    if (options.rollback && !found.deployment) {
      const message = "no rolling update of it has begun, so there is nothing to go back to";
      throw new Refusal({ code: "revision-not-found", ...about(found.controller), message });
    }
    const deployment = found.deployment ?? heirOf(found.controller, found.name);
    const handover = await planHandover(session, deployment, found.controller);
    const update = options.rollback
      ? undefined
      : await prepare(session, deployment, { options, file, handover, minReadySeconds });
    const job = { options, limits, minReadySeconds, update, file };
    if (!handover) return roll(session, deployment, job);
    if (!options.dryRun) return handOverAndRoll(session, handover, job);
    const live = withValue(deployment, ["metadata", "annotations", ROLLING_UPDATE], undefined);
    const object = updated(live, update ?? { template: fieldsAt(live, "spec", "template") });
    return withSides(dryRunOutcome([{ live: resumed(live), object, changed: true }]), handover);
  });
}
