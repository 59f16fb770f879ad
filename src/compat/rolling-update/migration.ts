// Moves a ReplicationController's running pods to a Deployment. Each step can be repeated, and none deletes a pod.
import { isObserved } from "../../health/conditions.ts";
import { hasCode, ifAllowed } from "../../kube/api-error.ts";
import { orRejected } from "../../kube/outcome.ts";
import { beforeWrite, type Session, warnOf } from "../../kube/runtime.ts";
import type { Address, Cluster } from "../../kube/types.ts";
import { EDIT_MANAGER, releaseMarkOf } from "../../model/marks.ts";
import { controllerUidOf, idOf, keyOf, type KubeObject, nameOf, withAnnotations } from "../../model/object.ts";
import { CHANGE_CAUSE } from "../../model/pod-template.ts";
import { about, Refusal, Unreachable } from "../../model/problem.ts";
import { type Permission, type ResourceType, TYPES, versionsOf } from "../../model/resource-type.ts";
import { scaleTargetOf, targetPathOf } from "../../plan/autoscalers.ts";
import { needs, needsFor } from "../../plan/permissions.ts";
import { type Clock, poll } from "../../util/clock.ts";
import { fieldsAt, withValue } from "../../util/data.ts";
import { listRevisions } from "../../workloads/revisions.ts";
import { editWorkload, listSelected, readWorkload } from "../../workloads/workload.ts";
import { adoptingReplicaSet, deploymentFor } from "./from-replication-controller.ts";
import { noteOf, withNote } from "./note.ts";

export type Autoscaler = { type: ResourceType; object: KubeObject };

/** The objects of a migration. `deployment` has no UID until it is created, and `controller` is unset once deleted. */
export type RcMigration = { deployment: KubeObject; controller?: KubeObject; autoscalers: Autoscaler[] };

const AUTOSCALERS = [
  { group: "autoscaling", kind: "HorizontalPodAutoscaler" },
  { group: "autoscaling.k8s.io", kind: "VerticalPodAutoscaler" },
  { group: "keda.sh", kind: "ScaledObject" },
];
const WAIT_TIMEOUT = 120_000;

export function replacementFor(controller: KubeObject, name: string): KubeObject {
  const { name: old, uid = "" } = controller.metadata;
  const deployment = withAnnotations(deploymentFor(controller, name), {
    [CHANGE_CAUSE]: `taken over from ${nameOf(controller)}`,
  });
  return withNote(deployment, { names: [old], handover: { name: old, uid } });
}

async function autoscalersOf(session: Session, name: string): Promise<Autoscaler[]> {
  const { cluster, namespace } = session;
  const discovery = await cluster.discover(session);
  const controller = keyOf({ group: "", kind: "ReplicationController", namespace, name });
  const lists = AUTOSCALERS.flatMap((kind) => versionsOf(discovery, kind).slice(0, 1)).map(async (type) => {
    const all = await ifAllowed(cluster.list({ type, namespace }, session));
    const message = `this account may not list ${type.plural}, so any that name the ReplicationController still will`;
    if (!all) warnOf(session, [{ code: "not-taken-over", message }]);
    return (all ?? []).filter((object) => scaleTargetOf(object) === controller).map((object) => ({ type, object }));
  });
  return (await Promise.all(lists)).flat();
}

async function checkController(session: Session, controller: KubeObject): Promise<void> {
  const refuse = (message: string, hint: string): Refusal =>
    new Refusal({ code: "not-taken-over", ...about(controller), message, hint });
  const owner = controller.metadata.ownerReferences?.find((reference) => reference.controller);
  if (owner)
    throw refuse(`it belongs to ${owner.kind}/${owner.name}, which would create it again`, "Update that instead.");
  if (releaseMarkOf(controller)) {
    const hint = "Put a Deployment in its place in the manifests, and deploy them.";
    throw refuse("it belongs to a release, whose next deploy would create it again", hint);
  }
  const sets = await listSelected(session.cluster, controller, TYPES.ReplicaSet, session);
  const stray = sets.find((set) => controllerUidOf(set) === undefined);
  if (stray) {
    const hint = "Change that ReplicaSet's labels, or delete it.";
    throw refuse(`a Deployment with its selector would also adopt ${nameOf(stray)}, and scale it to nothing`, hint);
  }
}

/** Plans and checks the migration, and writes nothing. Undefined when the Deployment already has the pods. */
export async function planMigration(
  session: Session,
  deployment: KubeObject,
  controller: KubeObject | undefined,
): Promise<RcMigration | undefined> {
  const { handover } = noteOf(deployment);
  if (!handover) return undefined;
  if (controller?.metadata.deletionTimestamp && !deployment.metadata.uid) {
    throw new Refusal({ code: "not-taken-over", ...about(controller), message: "it is being deleted" });
  }
  if (controller) await checkController(session, controller);
  return { deployment, controller, autoscalers: await autoscalersOf(session, handover.name) };
}

export function migrationPermissions({ deployment, controller, autoscalers }: RcMigration): Permission[] {
  const { namespace, uid } = deployment.metadata;
  return [
    ...needs(uid ? [] : ["create"], TYPES.Deployment, namespace),
    ...(controller ? needsFor(["delete"], TYPES.ReplicationController, controller.metadata) : []),
    ...needs(["get", "create"], TYPES.ReplicaSet, namespace),
    ...autoscalers.flatMap(({ type }) => needs(["patch"], type, namespace)),
  ];
}

function addressIn(type: ResourceType, { metadata: { namespace, name } }: KubeObject): Address {
  return { type, namespace, name };
}

async function until(clock: Clock, what: string, check: () => Promise<boolean>): Promise<void> {
  if (await poll({ clock }, WAIT_TIMEOUT, check)) return;
  const hint = "The pods keep running. Check the cluster's controller manager, then run the command again.";
  throw new Unreachable({ code: "not-taken-over", message: `gave up waiting for ${what}`, hint });
}

function repoint(
  cluster: Cluster,
  { type, object }: Autoscaler,
  deployment: KubeObject,
  dryRun = false,
): Promise<unknown> {
  const target = { apiVersion: deployment.apiVersion, kind: deployment.kind, name: deployment.metadata.name };
  const patch = { type: "merge", body: withValue({}, targetPathOf(object) ?? [], target) } as const;
  const write = cluster.patch(addressIn(type, object), patch, { manager: EDIT_MANAGER, dryRun });
  return orRejected("not-taken-over", object, write);
}

function orphanPods(cluster: Cluster, controller: KubeObject, dryRun = false): Promise<unknown> {
  const options = { uid: controller.metadata.uid, propagation: "Orphan", dryRun } as const;
  const write = cluster.remove(addressIn(TYPES.ReplicationController, controller), options);
  return orRejected("not-taken-over", controller, write);
}

/** Dry-runs the migration's writes. Stopping halfway would leave the ReplicationController without its autoscaler. */
export async function dryRunMigration(
  { cluster }: Session,
  { deployment, controller, autoscalers }: RcMigration,
): Promise<void> {
  await Promise.all([
    ...autoscalers.map((autoscaler) => repoint(cluster, autoscaler, deployment, true)),
    controller && orphanPods(cluster, controller, true),
  ]);
}

/** Creates the Deployment. One from an earlier run gets the ReplicationController's present template and replicas. */
export async function storeDeployment(session: Session, { deployment, controller }: RcMigration): Promise<KubeObject> {
  const options = { manager: EDIT_MANAGER, beforeSend: beforeWrite(session) };
  if (!deployment.metadata.uid) {
    const created = await session.cluster.create(TYPES.Deployment, deployment, options);
    const detail = `paused, for the pods of ${nameOf(controller ?? deployment)}`;
    session.emit({ type: "applied", object: idOf(created), action: "created", detail });
    return created;
  }
  if (!controller) return deployment;
  const steps = ["replicas", "template"].map((field) => ({
    op: "replace",
    path: `/spec/${field}`,
    value: fieldsAt(controller, "spec")[field],
  }));
  return (await editWorkload(session.cluster, idOf(deployment), () => steps, options)).object;
}

/**
 * Orphans the ReplicationController's pods and has a ReplicaSet adopt them. No signal stops this, because nothing would
 * replace a lost pod between the two.
 */
export async function movePods(
  { cluster, clock, emit }: Session,
  { deployment, controller, autoscalers }: RcMigration,
): Promise<void> {
  // A dry run finds a rejection of the ReplicaSet while the pods still have their controller.
  await createReplicaSet(true);
  for (const autoscaler of autoscalers) {
    await repoint(cluster, autoscaler, deployment);
    emit({
      type: "applied",
      object: idOf(autoscaler.object),
      action: "updated",
      detail: `now scales ${nameOf(deployment)}`,
    });
  }
  if (controller) {
    const address = addressIn(TYPES.ReplicationController, controller);
    const { uid } = controller.metadata;
    await orphanPods(cluster, controller);
    await until(
      clock,
      `${nameOf(controller)} to let go of its pods`,
      async () => (await cluster.get(address))?.metadata.uid !== uid,
    );
    emit({ type: "applied", object: idOf(controller), action: "pruned", detail: "its pods keep running" });
  }
  const replicaSet = await createReplicaSet(false);
  // The ReplicaSet gets a revision number only while it has the Deployment's template, so the update must wait.
  await until(clock, `${nameOf(replicaSet)} to become revision 1`, async () => {
    const set = await cluster.get(addressIn(TYPES.ReplicaSet, replicaSet));
    return set !== undefined && isObserved(set) && (await listRevisions(cluster, deployment)).length > 0;
  });
  emit({ type: "note", message: `${nameOf(replicaSet)} has the running pods, as revision 1 of ${nameOf(deployment)}` });

  async function createReplicaSet(dryRun: boolean): Promise<KubeObject> {
    const set = adoptingReplicaSet(await readWorkload(cluster, idOf(deployment)));
    const write = cluster.create(TYPES.ReplicaSet, set, { manager: EDIT_MANAGER, dryRun });
    await orRejected("not-taken-over", set, write).catch((error: unknown) => {
      if (!hasCode(error, 409) || error.reason !== "AlreadyExists") throw error;
    });
    return set;
  }
}
