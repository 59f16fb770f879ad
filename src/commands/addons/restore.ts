// Puts one add-on back as it last was good, or as it was found.
import { emptySurvey, fillIn, listIn, lookUp } from "../../engine/read.ts";
import type { GroupResult } from "../../engine/run.ts";
import { outcomeOfError } from "../../kube/outcome.ts";
import { idOf } from "../../model/object.ts";
import { secretValuesOf } from "../../model/redact.ts";
import { TYPES } from "../../model/resource-type.ts";
import type { ApplyPolicy, LiveState } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { draftPlan } from "../release/draft.ts";
import { place } from "../release/input.ts";
import type { Addon } from "./components.ts";
import { orderVersions } from "./draft.ts";
import { formerOf } from "./former.ts";
import type { Ledger } from "./ledger.ts";

export type Restored = Pick<GroupResult, "outcome" | "resources" | "problems">;

/** Undefined when the add-on is new, and so has nothing to return to. */
export async function restoreAddon(
  session: ReleaseSession,
  addon: Addon,
  failure: GroupResult,
  ledger: Ledger,
  { salt, inventory: before }: LiveState,
): Promise<Restored | undefined> {
  const rules: ApplyPolicy = { rollback: "automatic" };
  try {
    const { manifests, undone } = formerOf(addon, {
      good: ledger.lastGood,
      inventory: before,
      dropped: failure.journal.dropped,
    });
    if (manifests.length === 0 && addon.removals.length === 0) return undefined;
    session.redactor.learn(manifests.flatMap(({ object }) => secretValuesOf(object)));
    const { desired } = await place({ ...session, emit: () => {} }, manifests);
    const wanted = [...desired, ...undone].map(({ object, type }) => ({ id: idOf(object), type }));
    const keys = new Set([...desired, ...undone].map(({ key }) => key));
    const survey = emptySurvey();
    const [autoscalers] = await Promise.all([
      listIn(
        session,
        [TYPES.HorizontalPodAutoscaler],
        wanted.map(({ id }) => id.namespace),
      ),
      lookUp(session, survey, wanted).then(() => fillIn(session, survey, wanted)),
    ]);
    const inventory = new Map([...ledger.inventory()].filter(([key]) => keys.has(key)));
    const situation = { release: session.release, salt, live: survey.live, inventory, autoscalers };
    const { changes, removals } = await draftPlan(session, { desired, situation, rules, revision: 0 });
    return await ledger.run(
      { name: addon.name, changes: await orderVersions(session, changes, removals), removals },
      rules,
    );
  } catch (error) {
    return { ...outcomeOfError(error, session.signal, true), resources: [] };
  }
}
