// Takes over a Helm release, or some of its objects, and then tells Helm to let go.
import { removalsFor } from "../../engine/draft.ts";
import type { Reviser } from "../../engine/profile.ts";
import { hasCode, ifAllowed, isRejected } from "../../kube/api-error.ts";
import { addressOf, beforeWrite, type Session, warnOf } from "../../kube/runtime.ts";
import { applySetIdOf, MANAGER, PART_OF, RELEASE_MARK, type ReleaseId } from "../../model/marks.ts";
import { groupOf, idOf, type Key, keyOf, type ObjectId } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import type { Entry } from "../../model/record.ts";
import { type Discovery, type ResourceType, versionsOf } from "../../model/resource-type.ts";
import type { ChartVersion } from "../../model/result.ts";
import { secretValuesOf } from "../../model/secret-values.ts";
import { helmReleaseOf, isStillHelms } from "../../plan/helm-takeover.ts";
import type { Changes } from "../../plan/strategy.ts";
import { type ApplyPolicy, type Desired, keysOf, type LiveState, type Removal } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import {
  endHelmRelease,
  type HelmRecord,
  type HelmRevision,
  readHelmRecord,
  setHelmManifest,
} from "../../release/helm-record.ts";
import { inventoryOf } from "../../release/inventory.ts";
import type { ReleaseRecord } from "../../release/record.ts";
import { parseDocuments } from "../../sources/yaml.ts";
import { textAt } from "../../util/data.ts";

type Recorded = { id: ObjectId; type: ResourceType };

/** A Helm release that the manifests take objects from. */
export type HelmTakeover = {
  helm: HelmRecord;
  /** What its record lists, and those of them that the manifests have. */
  objects: Map<Key, Recorded>;
  moved: Set<Key>;
  /** Some of those were rendered from the chart that Helm has. */
  isSameChart: boolean;
  /** The manifests replace the release, so what they lack is pruned. */
  isWhole: boolean;
  leftovers: Removal[];
};

const manifestOf = ({ release }: HelmRevision): string => textAt(release, "manifest") ?? "";

function objectsIn(manifest: string, namespace: string, discovery: Discovery): [Key, Recorded][] {
  return parseDocuments(manifest, "Helm's record").documents.flatMap(({ value }): [Key, Recorded][] => {
    const [group, kind] = [groupOf(textAt(value, "apiVersion") ?? ""), textAt(value, "kind") ?? ""];
    const [[type], name] = [versionsOf(discovery, { group, kind }), textAt(value, "metadata", "name")];
    if (!type || !name) return [];
    const place = type.namespaced ? { namespace: textAt(value, "metadata", "namespace") || namespace } : {};
    const id = { group, kind, ...place, name };
    return [[keyOf(id), { id, type }]];
  });
}

/**
 * What the manifests take from each of the Helm releases. They replace one only if they are its chart, and either go by
 * its name or have all of its objects. A second install of a chart may share an object with the first, such as a ClusterRole.
 */
export async function takeoversAmong(
  session: ReleaseSession,
  candidates: readonly ReleaseId[],
  desired: readonly Desired[],
  charts: readonly ChartVersion[] = [],
): Promise<HelmTakeover[]> {
  const discovery = await session.cluster.discover(session);
  const records = await Promise.all(candidates.map((id) => readHelmRecord(session, id)));
  return records.flatMap((helm): HelmTakeover | [] => {
    if (!helm) return [];
    const objects = new Map(helm.revisions.flatMap((one) => objectsIn(manifestOf(one), helm.namespace, discovery)));
    const shared = desired.filter(({ key }) => objects.has(key));
    const isSameChart = shared.some(({ chart }) => chart === helm.chart);
    const names = charts.flatMap(({ name, chart }) => (chart === helm.chart ? name : []));
    const hasItsName =
      helm.namespace === session.namespace && (names.length > 0 ? names : [session.release.name]).includes(helm.name);
    const isWhole = isSameChart && (hasItsName || shared.length === objects.size);
    const moved = new Set(keysOf(shared.filter(({ object, dormant }) => !dormant && !helmReleaseOf(object))));
    return isWhole || moved.size > 0 ? { helm, objects, moved, isSameChart, isWhole, leftovers: [] } : [];
  });
}

/** Doubts a deploy that takes part of another install of its chart. Helm would refuse it, and that install needs the objects. */
export function secondInstallProblems(takeovers: readonly HelmTakeover[]): Problem[] {
  return takeovers
    .filter(({ isSameChart, isWhole }) => isSameChart && !isWhole)
    .map(({ helm: { name, namespace }, objects, moved }) => {
      const names = [...objects].flatMap(([key, { id }]) => (moved.has(key) ? `${id.kind}/${id.name}` : []));
      return {
        code: "needs-confirmation",
        message: `this would take ${names.join(", ")} from the Helm release ${namespace}/${name}, which has the same chart`,
        hint: "To take over that release, use its name and namespace. To move only these objects, add --yes.",
      };
    });
}

/** The objects of Helm's record that the manifests no longer have, under the same guards as any that leave a release. */
async function leftoversOf(
  session: Session,
  { helm, objects }: HelmTakeover,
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
  const live = read.flatMap((object) => (object && isStillHelms(object, helm, state.release) ? [object] : []));
  session.redactor.learn(live.flatMap(secretValuesOf));
  const asOwned = {
    salt: state.salt,
    live: new Map(live.map((object) => [keyOf(object), object])),
    inventory: inventoryOf(live.map((object) => ({ ...idOf(object), uid: object.metadata.uid }))),
  };
  return (await removalsFor(session, changes, asOwned, { policy })).removals;
}

/** Adds the takeovers' leftovers to the plan. */
export function pruningLeftovers(takeovers: readonly HelmTakeover[]): Reviser {
  return async (session, planned, state, policy) => {
    const whole = takeovers.filter(({ isWhole }) => isWhole);
    for (const takeover of whole) takeover.leftovers = await leftoversOf(session, takeover, planned, state, policy);
    const leftovers = takeovers.flatMap((takeover) => takeover.leftovers);
    const keys = new Set(keysOf(leftovers));
    const charts = new Set(whole.map(({ helm }) => helm.chart));
    const isHelms = ({ key, chart = "" }: Desired): boolean =>
      charts.has(chart) || takeovers.some(({ isWhole, objects, moved }) => (isWhole ? objects : moved).has(key));
    warnOf(
      session,
      takeovers.map(({ helm, isWhole }) => ({
        code: "helm-release",
        message: isWhole
          ? `this takes over the Helm release ${helm.name}. Once a deploy has passed, Helm lists it as uninstalled`
          : `this takes objects from the Helm release ${helm.name}. Once a deploy has passed, Helm's record no longer lists them`,
        hint: isWhole
          ? "Stop whatever runs helm upgrade on it."
          : "Remove them from its chart, or helm upgrade will refuse.",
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

/**
 * Has Helm let go of the release, or of the objects that were moved. Those are cut from its record, since
 * `helm uninstall` deletes what that lists, and heeds no mark on a live object.
 */
async function tellHelm(
  session: ReleaseSession,
  { helm: { name, namespace }, isWhole, moved }: HelmTakeover,
): Promise<void> {
  // Helm may have added a revision while the deploy ran.
  const helm = await readHelmRecord(session, { name, namespace });
  if (!helm) return;
  if (isWhole) return endHelmRelease(session, helm, session.release);
  const discovery = await session.cluster.discover(session);
  for (const revision of helm.revisions) {
    const documents = manifestOf(revision).split(/^(?=---$)/m);
    const rest = documents.filter((text) => !objectsIn(text, namespace, discovery).some(([key]) => moved.has(key)));
    if (rest.length < documents.length) await setHelmManifest(session, revision, rest.join(""));
  }
}

/** Ends the takeovers once their deploy has passed. If it is cut short, the next deploy does it. */
export async function finishTakeovers(
  session: ReleaseSession,
  record: ReleaseRecord,
  takeovers: readonly HelmTakeover[],
  deleted: ReadonlySet<Key>,
): Promise<void> {
  const kept = takeovers.flatMap(({ leftovers }) => leftovers).filter(({ key }) => !deleted.has(key));
  const entries = (await Promise.all(kept.map((one) => claim(session, one)))).flat();
  try {
    await record.save((head) => ({ ...head, inventory: [...inventoryOf([...head.inventory, ...entries]).values()] }));
    for (const takeover of takeovers) await tellHelm(session, takeover);
    await record.save((head) => ({ ...head, leavingHelm: undefined }));
  } catch (error) {
    if (!isRejected(error) && !hasCode(error, 409)) throw error;
    const message = `Helm could not be told of the takeover, so helm uninstall would still delete the objects: ${error.message}`;
    warnOf(session, [{ code: "helm-release", message, hint: "The next deploy tries again." }]);
  }
}
