// Takes over a whole Helm release: prunes what its chart has dropped, and then tells Helm to let go.
import { removalsFor } from "../../engine/draft.ts";
import type { Reviser } from "../../engine/profile.ts";
import { hasCode, ifAllowed, isRejected } from "../../kube/api-error.ts";
import { addressOf, beforeWrite, type Session, warnOf } from "../../kube/runtime.ts";
import { applySetIdOf, MANAGER, PART_OF, RELEASE_MARK, type ReleaseId } from "../../model/marks.ts";
import { groupOf, idOf, type Key, keyOf, type ObjectId } from "../../model/object.ts";
import type { Entry } from "../../model/record.ts";
import { type ResourceType, versionsOf } from "../../model/resource-type.ts";
import { secretValuesOf } from "../../model/secret-values.ts";
import { isStillHelms } from "../../plan/helm-takeover.ts";
import type { Changes } from "../../plan/strategy.ts";
import { type ApplyPolicy, type Desired, keysOf, type LiveState, type Removal } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { endHelmRelease, type HelmRecord, readHelmRecord } from "../../release/helm-record.ts";
import { inventoryOf } from "../../release/inventory.ts";
import type { ReleaseRecord } from "../../release/record.ts";
import { parseDocuments } from "../../sources/yaml.ts";
import { textAt } from "../../util/data.ts";

type Recorded = { id: ObjectId; type: ResourceType };

/** A Helm release that the manifests replace, and the objects that its record lists. */
export type Takeover = { helm: HelmRecord; objects: Map<Key, Recorded>; leftovers: Removal[] };

async function objectsOf(session: Session, { manifests, namespace }: HelmRecord): Promise<Map<Key, Recorded>> {
  const discovery = await session.cluster.discover(session);
  const documents = manifests.flatMap((text) => parseDocuments(text, "Helm's record").documents);
  return new Map(
    documents.flatMap(({ value }) => {
      const [group, kind] = [groupOf(textAt(value, "apiVersion") ?? ""), textAt(value, "kind") ?? ""];
      const [[type], name] = [versionsOf(discovery, { group, kind }), textAt(value, "metadata", "name")];
      if (!type || !name) return [];
      const place = type.namespaced ? { namespace: textAt(value, "metadata", "namespace") || namespace } : {};
      const id = { group, kind, ...place, name };
      return [[keyOf(id), { id, type }] as const];
    }),
  );
}

/**
 * Those of the Helm releases that the manifests replace: the same chart has rendered some of the same objects. Objects
 * that were only moved out of a chart are no reason to prune the rest of it.
 */
export async function takeoversAmong(
  session: Session,
  candidates: readonly ReleaseId[],
  desired: readonly Desired[],
): Promise<Takeover[]> {
  const found = await Promise.all(
    candidates.map(async (id): Promise<Takeover[]> => {
      const helm = await readHelmRecord(session, id);
      if (!helm) return [];
      const objects = await objectsOf(session, helm);
      const isReplaced = desired.some(({ key, chart }) => chart === helm.chart && objects.has(key));
      return isReplaced ? [{ helm, objects, leftovers: [] }] : [];
    }),
  );
  return found.flat();
}

/** The objects of Helm's record that the manifests no longer have, under the same guards as any that leave a release. */
async function leftoversOf(
  session: Session,
  { helm, objects }: Takeover,
  { changes, removals }: Changes,
  state: LiveState,
  policy: ApplyPolicy,
): Promise<Removal[]> {
  const planned = new Set(keysOf([...changes, ...removals.filter(({ isForeign }) => !isForeign)]));
  const read = await Promise.all(
    [...objects]
      .filter(([key]) => !planned.has(key))
      .map(([, { id, type }]) => ifAllowed(session.cluster.get(addressOf(type, id), session))),
  );
  const live = read.flatMap((object) => (object && isStillHelms(object, helm) ? [object] : []));
  session.redactor.learn(live.flatMap(secretValuesOf));
  const asOwned = {
    salt: state.salt,
    live: new Map(live.map((object) => [keyOf(object), object])),
    inventory: inventoryOf(live.map((object) => ({ ...idOf(object), uid: object.metadata.uid }))),
  };
  return (await removalsFor(session, changes, asOwned, { policy })).removals;
}

/** Adds the takeovers' leftovers to the plan. */
export function pruningLeftovers(takeovers: readonly Takeover[]): Reviser {
  return async (session, planned, state, policy) => {
    for (const takeover of takeovers) takeover.leftovers = await leftoversOf(session, takeover, planned, state, policy);
    const leftovers = takeovers.flatMap((takeover) => takeover.leftovers);
    const keys = new Set(keysOf(leftovers));
    const charts = new Set(takeovers.map(({ helm }) => helm.chart));
    const isHelms = ({ key, chart = "" }: Desired): boolean =>
      charts.has(chart) || takeovers.some(({ objects }) => objects.has(key));
    warnOf(
      session,
      takeovers.map(({ helm }) => ({
        code: "helm-release",
        message: `this takes over the Helm release ${helm.name}. Once a deploy has passed, Helm lists it as uninstalled`,
        hint: "Stop whatever runs helm upgrade on it.",
      })),
    );
    return {
      changes: planned.changes.map((change) => (isHelms(change) ? { ...change, leavesHelm: true } : change)),
      removals: [...planned.removals.filter(({ key }) => !keys.has(key)), ...leftovers],
      problems: takeovers
        .filter(({ helm }) => !policy.yes && /^pending-|^uninstalling$/.test(helm.latest.status))
        .map(({ helm }) => ({
          code: "needs-confirmation",
          message: `the Helm release ${helm.name} is ${helm.latest.status}, so helm may be changing it now`,
          hint: "Wait for that command. If it is dead, add --yes.",
        })),
    };
  };
}

/** Makes a leftover that was kept the release's own, so that a later deploy or `delete` can remove it. */
async function claim(session: ReleaseSession, { id, type, live }: Removal): Promise<Entry[]> {
  const { release, cluster } = session;
  const { uid } = live.metadata;
  const labels = { [PART_OF]: applySetIdOf(release) };
  const annotations = { [RELEASE_MARK]: `${release.namespace}/${release.name}` };
  const patch = { type: "merge", body: { metadata: { uid, labels, annotations } } } as const;
  try {
    await cluster.patch(addressOf(type, id), patch, { manager: MANAGER, beforeSend: beforeWrite(session) });
    return [{ ...id, uid }];
  } catch (error) {
    if (isRejected(error) || hasCode(error, 404, 409)) return [];
    throw error;
  }
}

/** Ends the takeovers once their deploy has passed. If it is cut short, the next deploy does it. */
export async function finishTakeovers(
  session: ReleaseSession,
  record: ReleaseRecord,
  takeovers: readonly Takeover[],
  deleted: ReadonlySet<Key>,
): Promise<void> {
  const kept = takeovers.flatMap(({ leftovers }) => leftovers).filter(({ key }) => !deleted.has(key));
  const entries = (await Promise.all(kept.map((one) => claim(session, one)))).flat();
  try {
    await record.save((head) => ({ ...head, inventory: [...inventoryOf([...head.inventory, ...entries]).values()] }));
    for (const { helm } of takeovers) await endHelmRelease(session, helm, session.release);
    await record.save((head) => ({ ...head, leavingHelm: undefined }));
  } catch (error) {
    if (!isRejected(error)) throw error;
    const message = `Helm could not be told of the takeover, so helm uninstall would still delete the objects: ${error.message}`;
    warnOf(session, [{ code: "helm-release", message, hint: "The next deploy tries again." }]);
  }
}
