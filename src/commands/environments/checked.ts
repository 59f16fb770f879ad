// What an environment's first check reads beside the pipeline's own: which cluster it is, and the rights to begin at all.
import { ifAllowed } from "../../kube/api-error.ts";
import { refuseIfAny } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { forbiddenProblems, needs } from "../../plan/permissions.ts";
import { recordPermissions, type ReleaseSession } from "../../release/access.ts";
import { anchorsIn } from "../../release/anchors.ts";
import type { Store } from "../../release/store.ts";
import type { Checked } from "./member.ts";

async function marksOf(session: ReleaseSession, store: Store): Promise<Checked["marks"]> {
  const { cluster, namespace } = session;
  if (store.exists) return new Map([["record", String(store.uid)]]);
  const read = [...anchorsIn(namespace)].map(async ([name, address]) => {
    const uid = (await ifAllowed(cluster.get(address, session)))?.metadata.uid;
    return uid ? [[name, uid] as const] : [];
  });
  return new Map([...(await Promise.all(read)).flat(), ["server", cluster.server]]);
}

export async function checkedOf(session: ReleaseSession, store: Store, isDue: boolean): Promise<Checked> {
  const { name, namespace } = session.release;
  return {
    release: `${namespace}/${name}`,
    marks: await marksOf(session, store),
    revisions: store.head.revisions,
    isDue,
  };
}

/** Refuses an account that could not take the lock. The pipeline does not ask when it has nothing to write. */
export async function checkLockRights(session: ReleaseSession): Promise<void> {
  refuseIfAny(forbiddenProblems(await session.cluster.denied(recordPermissions(session.release), session)));
}

/** Refuses an account that could not create the release's namespace, if that is missing. */
export async function checkNamespaceRights(session: ReleaseSession): Promise<void> {
  const { cluster, namespace } = session;
  const denied = await cluster.denied(needs(["create"], TYPES.Namespace, undefined), session);
  if (denied.length === 0) return;
  const reads = [...anchorsIn(namespace).values()]
    .filter((address) => (address.namespace ?? address.name) === namespace)
    .map((address) => ifAllowed(cluster.get(address, session).then((object) => object !== undefined)));
  const found = await Promise.all(reads);
  if (found.includes(false) && !found.includes(true)) refuseIfAny(forbiddenProblems(denied));
}
