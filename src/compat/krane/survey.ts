// What a krane deploy reads of the cluster: its own objects, and whatever it could prune.
import { type Session, warnOf } from "../../commands/session.ts";
import { emptySurvey, fillIn, listIn, lookUp } from "../../engine/read.ts";
import { ApiError } from "../../kube/api-error.ts";
import { groupKindOf, idOf, keyOf } from "../../model/object.ts";
import { secretValuesOf } from "../../model/redact.ts";
import { TYPES } from "../../model/resource-type.ts";
import type { Desired, Live, LiveState } from "../../plan/types.ts";
import { uniqueBy } from "../../util/data.ts";
import { type Labels, selectorText } from "./checks.ts";
import { isPrunable, type Leftover, prunableTypes } from "./removals.ts";

/** A situation with no release. Nothing in it is secret that the salt would have to protect. */
export async function situationOf(session: Session, desired: readonly Desired[]): Promise<LiveState> {
  const survey = emptySurvey();
  const wanted = desired.map(({ object, type }) => ({ id: idOf(object), type }));
  const namespaces = wanted.map(({ id }) => id.namespace);
  const [autoscalers] = await Promise.all([
    listIn(session, [TYPES.HorizontalPodAutoscaler], namespaces),
    lookUp(session, survey, wanted).then(() => fillIn(session, survey, wanted)),
  ]);
  session.redactor.learn([...survey.live.values()].flatMap(secretValuesOf));
  return { salt: "", live: survey.live, inventory: new Map(), autoscalers };
}

/** Every object in scope that `kubectl apply` has marked, as metadata. A kind that cannot be listed is not pruned. */
export async function markedObjects(session: Session, global: boolean, selector: Labels): Promise<Leftover[]> {
  const discovery = await session.cluster.discover(session);
  const scope = { namespace: global ? undefined : session.namespace, metadataOnly: true };
  const labelSelector = selectorText(selector) || undefined;
  const unlisted = [...discovery.brokenGroups];
  const lists = await Promise.all(
    prunableTypes(discovery, !global).map(async (type) => {
      try {
        const items = await session.cluster.list({ type, labelSelector, ...scope }, session);
        return items.filter(isPrunable).map((live) => ({ live, type }));
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        // A kind that has just been removed has no objects.
        if (error.code !== 404) unlisted.push(groupKindOf(type));
        return [];
      }
    }),
  );
  const message = `these could not be listed, so none of them is pruned: ${unlisted.toSorted().join(", ")}`;
  if (unlisted.length > 0) warnOf(session, [{ code: "not-pruned", message }]);
  return lists.flat();
}

/** Those that the manifests do not have, in full. One object can be served by two groups, so UIDs count too. */
export async function leftoversAmong(
  session: Session,
  marked: readonly Leftover[],
  desired: readonly Desired[],
  live: Live,
): Promise<Leftover[]> {
  const keys = new Set(desired.map(({ key }) => key));
  const uids = new Set([...live.values()].map(({ metadata }) => metadata.uid));
  const unwanted = uniqueBy(marked, (one) => one.live.metadata.uid).filter(
    (one) => !keys.has(keyOf(one.live)) && !uids.has(one.live.metadata.uid),
  );
  const whole = await Promise.all(
    unwanted.map(async ({ live: { metadata }, type }) => {
      const object = await session.cluster.get({ type, namespace: metadata.namespace, name: metadata.name }, session);
      return object && object.metadata.uid === metadata.uid ? [{ live: object, type }] : [];
    }),
  );
  session.redactor.learn(whole.flat().flatMap((one) => secretValuesOf(one.live)));
  return whole.flat();
}
