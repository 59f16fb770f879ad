// Everything that the planner needs to know of a release in the cluster.
import { emptySurvey, fillIn, listIn, lookUp, type Survey, type Wanted } from "../../engine/read.ts";
import { isCustom, isWorkload } from "../../model/kinds.ts";
import { applySetIdOf } from "../../model/marks.ts";
import { idOf, keyOf } from "../../model/object.ts";
import type { Head } from "../../model/record.ts";
import { secretValuesOf } from "../../model/redact.ts";
import { TYPES, versionsOf } from "../../model/resource-type.ts";
import { hasCompleted, inventoryOf, isAsRecorded, markGood } from "../../plan/inventory.ts";
import type { Desired, LiveState } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import type { Store } from "../../release/store.ts";

export type Surveyed = { store: Store; head: Head; situation: LiveState };

const wantedOf = ({ object, type }: Desired): Wanted => ({ id: idOf(object), type });

/** A revision that passed early becomes good once its rollouts are found complete. */
function promoted(head: Head, { live }: Survey): Head {
  const latest = head.revisions.at(-1);
  const inventory = inventoryOf(head.inventory);
  if (latest?.outcome !== "succeeded" || latest.good || !hasCompleted(inventory, live)) return head;
  return {
    ...head,
    revisions: head.revisions.with(-1, { ...latest, good: true }),
    inventory: [...markGood(inventory).values()],
  };
}

/** The manifests' objects are read while the record is, and then whatever else the record lists. */
export async function surveyRelease(
  session: ReleaseSession,
  desired: readonly Desired[],
  opening: Store | Promise<Store>,
): Promise<Surveyed> {
  const { release, cluster, redactor } = session;
  const setId = applySetIdOf(release);
  const survey = emptySurvey();
  const scalable = desired.filter(
    ({ object, type }) => isWorkload(object) || (isCustom(object) && type.subresources?.includes("scale")),
  );
  const [store, discovery, autoscalers] = await Promise.all([
    opening,
    cluster.discover(session),
    listIn(
      session,
      [TYPES.HorizontalPodAutoscaler],
      scalable.map(({ object }) => object.metadata.namespace),
    ),
    lookUp(session, survey, desired.map(wantedOf), setId),
  ]);

  const keys = new Set(desired.map(({ key }) => key));
  const leftovers = store.head.inventory
    .filter((entry) => !keys.has(keyOf(entry)))
    .flatMap((id) =>
      versionsOf(discovery, id)
        .slice(0, 1)
        .map((type) => ({ id, type })),
    );
  const recorded = inventoryOf(store.head.inventory);
  const doubtful = desired.filter((one) => !isAsRecorded(one, recorded.get(one.key), survey.live.get(one.key)));
  await Promise.all([lookUp(session, survey, leftovers, setId), fillIn(session, survey, doubtful.map(wantedOf))]);

  redactor.learn([...Object.values(store.head.generated ?? {}), ...[...survey.live.values()].flatMap(secretValuesOf)]);
  const head = promoted(store.head, survey);
  const inventory = head === store.head ? recorded : inventoryOf(head.inventory);
  return { store, head, situation: { release, salt: head.salt, live: survey.live, inventory, autoscalers } };
}

/** The head as it stands now. Only a revision that passed early needs a look at the cluster. */
export async function presentHead(session: ReleaseSession, store: Store): Promise<Head> {
  const latest = store.head.revisions.at(-1);
  return latest?.outcome === "succeeded" && !latest.good ? (await surveyRelease(session, [], store)).head : store.head;
}
