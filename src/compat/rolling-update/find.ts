// Finds the ReplicationController and the Deployment that the command's names mean.
import { badOption } from "../../commands/validate.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { about, misuse, Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { resolveTargets } from "../../workloads/targets.ts";
import { noteOf } from "./note.ts";

/** What the names resolve to. `controller` is set only while its pods are still to be moved. */
export type FoundObjects =
  | { deployment: KubeObject; controller?: KubeObject }
  | { deployment?: undefined; controller: KubeObject; name: string };

function checked(name: string): string {
  if (/^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/.test(name)) return name;
  throw badOption("the name", name, "lower-case letters, digits, dots and hyphens");
}

async function withController(session: Session, deployment: KubeObject): Promise<FoundObjects> {
  const { handover } = noteOf(deployment);
  const address = { type: TYPES.ReplicationController, namespace: session.namespace };
  const controller = handover && (await session.cluster.get({ ...address, name: handover.name }, session));
  return { deployment, controller: controller?.metadata.uid === handover?.uid ? controller : undefined };
}

async function findDeployment(session: Session, old: string, newName: string | undefined): Promise<KubeObject> {
  if (!/^deploy(ments?)?(\.apps)?\//i.test(old)) {
    throw misuse(`${old} is neither a ReplicationController nor a Deployment. For other kinds, use tiderun set image`);
  }
  if (newName !== undefined) throw misuse(`${old} is a Deployment already, so it cannot get the name ${newName}`);
  const [deployment] = await resolveTargets(session.cluster, { words: [old] }, session, session);
  if (deployment) return deployment;
  throw misuse(`${old} names nothing`);
}

export async function find(session: Session, old: string, newName: string | undefined): Promise<FoundObjects> {
  const { cluster, namespace } = session;
  const bare = old.replace(/^(rc|replicationcontrollers?)\//i, "");
  if (bare.includes("/")) return withController(session, await findDeployment(session, old, newName));

  const name = checked(newName ?? bare);
  const [controller, deployments] = await Promise.all([
    ifAllowed(cluster.get({ type: TYPES.ReplicationController, namespace, name: checked(bare) }, session)),
    cluster.list({ type: TYPES.Deployment, namespace }, session),
  ]);
  const named = deployments.find(({ metadata }) => metadata.name === name);
  const replacement = deployments.find((deployment) => {
    const { names, handover } = noteOf(deployment);
    return controller ? handover?.uid === controller.metadata.uid : names.includes(bare);
  });
  if (controller && replacement && newName !== undefined && replacement !== named) {
    const message = `it is already being handed to ${nameOf(replacement)}`;
    const hint = `Go on with that name, or delete ${nameOf(replacement)}, which has no pods yet.`;
    throw new Refusal({ code: "not-taken-over", ...about(controller), message, hint });
  }
  if (controller && replacement) return { deployment: replacement, controller };
  // Old scripts give each version a new name, so a Deployment is also found by the names in its note.
  const deployment =
    named ?? (controller ? undefined : (replacement ?? deployments.find(({ metadata }) => metadata.name === bare)));
  if (deployment && controller) {
    const message = `it is left as it is, because ${nameOf(deployment)} already exists and only gets the new template`;
    const hint = "To move its pods, give a name that no Deployment has.";
    warnOf(session, [{ code: "not-taken-over", ...about(controller), message, hint }]);
  }
  if (deployment) return withController(session, deployment);
  if (controller) return { controller, name };
  const message = `there is no ReplicationController or Deployment named ${bare} in namespace ${namespace}`;
  throw new Refusal({ code: "workload-not-found", message });
}
