// Works out and checks the update, before anything is written.
import { hasCode, ifAllowed } from "../../kube/api-error.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import { EDIT_MANAGER } from "../../model/marks.ts";
import { controllerUidOf, type KubeObject, type Manifest, nameOf } from "../../model/object.ts";
import { containersOf } from "../../model/pod-template.ts";
import { about, locationOf, type Problem, Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { currentDigest, templateDigest } from "../../model/template-digest.ts";
import { type Fields, fieldsAt, numberAt, withValue } from "../../util/data.ts";
import { writePatch } from "../../workloads/patch.ts";
import { listPods } from "../../workloads/workload.ts";
import type { RcMigration } from "./migration.ts";
import { fromFile, trafficWarnings, withImage } from "./new-template.ts";
import { noteOf } from "./note.ts";
import type { RollingUpdateOptions } from "./options.ts";
import { patchFor, type Update, updated } from "./update.ts";

export type UpdateRequest = {
  options: RollingUpdateOptions;
  file?: Manifest;
  migration?: RcMigration;
  minReadySeconds?: number;
};

/** Dry-runs the update and returns the template with the server's defaults, so that it compares with stored ones. */
async function dryRunUpdate(
  session: Session,
  deployment: KubeObject,
  update: Update,
  file?: Manifest,
): Promise<Fields> {
  const options = { dryRun: true, manager: EDIT_MANAGER, signal: session.signal };
  try {
    const stored = deployment.metadata.uid
      ? (await writePatch(session.cluster, deployment, patchFor(deployment, update), options)).object
      : await session.cluster.create(TYPES.Deployment, updated(deployment, update), options);
    return fieldsAt(stored, "spec", "template");
  } catch (error) {
    if (!hasCode(error, 400, 422)) throw error;
    throw new Refusal({
      code: "invalid-manifest",
      ...locationOf(file ?? { object: deployment }),
      message: error.message,
    });
  }
}

/**
 * Refuses when a pod runs another image than its ReplicationController's template. Editing that template replaces no
 * pod, and a Deployment would take such pods to be up to date.
 */
async function refuseStalePods(session: Session, controller: KubeObject): Promise<void> {
  const imagesOf = (object: KubeObject): unknown[] => containersOf(object).map(({ image }) => image);
  const stale = (await listPods(session.cluster, controller, session))
    .filter((pod) => controllerUidOf(pod) === controller.metadata.uid)
    .find((pod) => imagesOf(controller).some((image) => !imagesOf(pod).includes(image)));
  if (!stale) return;
  throw new Refusal({
    code: "not-taken-over",
    ...about(controller),
    message: `it already has that template, but ${nameOf(stale)} runs another image, and would not be replaced`,
    hint: "Set its template back to the image that is running, then run the command again.",
  });
}

function fileWarnings(deployment: KubeObject, file: Manifest, isMigration: boolean): Problem[] {
  const replicas = numberAt(file.object, "spec", "replicas");
  if (isMigration || replicas === undefined || replicas === numberAt(deployment, "spec", "replicas")) return [];
  const message = `its replicas are left out, because ${nameOf(deployment)} exists and only gets the template`;
  return [{ code: "ignored-input", ...locationOf(file), message }];
}

export async function planUpdate(session: Session, deployment: KubeObject, request: UpdateRequest): Promise<Update> {
  const { options, file, migration, minReadySeconds } = request;
  const controller = migration?.controller;
  // The ReplicationController's template wins, since it may have been edited after an earlier run made the Deployment.
  const before = withValue(deployment, ["spec", "template"], fieldsAt(controller ?? deployment, "spec", "template"));
  const { template, warnings } = file ? fromFile(before, file) : { template: withImage(before, options), warnings: [] };
  const update: Update = {
    template,
    changeCause: `tiderun rolling-update ${file ? `to ${nameOf(file.object)}` : `--image ${options.image}`}`,
    replicas: migration && numberAt(file?.object, "spec", "replicas"),
    minReadySeconds,
  };
  if (options.dryRun !== "client") update.template = await dryRunUpdate(session, deployment, update, file);
  warnOf(session, [...warnings, ...(file ? fileWarnings(deployment, file, migration !== undefined) : [])]);

  const wanted = templateDigest(update.template);
  if (wanted !== currentDigest(before)) {
    const services = await ifAllowed(
      session.cluster.list({ type: TYPES.Service, namespace: session.namespace }, session),
    );
    warnOf(session, trafficWarnings(before, updated(before, update), services ?? []));
  } else if (noteOf(deployment).to !== wanted) {
    if (controller) await refuseStalePods(session, controller);
    const hint = `To replace them all the same: tiderun rollout restart ${nameOf(deployment).toLowerCase()}`;
    const message = "it already has this template, so no pod is replaced";
    warnOf(session, [{ code: "template-unchanged", ...about(deployment), message, hint }]);
  }
  return update;
}
