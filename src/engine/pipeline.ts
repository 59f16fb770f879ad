// The one way from manifests to a result.

import type { Session } from "../kube/runtime.ts";
import type { RollbackResult } from "../model/result.ts";
import { checkDraft } from "./check.ts";
import { draftChanges, schedule } from "./draft.ts";
import { execute } from "./execute.ts";
import { cleanUpHooks } from "./hook-cleanup.ts";
import { readLiveState } from "./live-state.ts";
import type { Input, Profile } from "./profile.ts";
import { createRecorder } from "./recorder.ts";
import { recover } from "./recover.ts";
import { resolveInput, transform, workAhead } from "./resolve.ts";
import { type ComponentResult, type PipelineResult, plannedEvent } from "./result.ts";
import { undo } from "./undo.ts";

/** `preview` and `check` stop before the first write. `check` also refuses whatever `run` would. */
export type Mode = "run" | "check" | "preview";

export async function runPipeline(
  session: Session,
  input: Input,
  profile: Profile,
  mode: Mode = "run",
): Promise<PipelineResult> {
  const { ledger, policy, waits } = profile;

  const resolved = await resolveInput(session, input, profile);
  const reading = readLiveState(session, resolved.desired, ledger, input);
  const [state] = await Promise.all([reading, workAhead(session, resolved, profile)]);
  const wanted = await transform(session, resolved, state, profile);

  const drafted = await draftChanges(session, wanted, state, profile);
  const draft = await checkDraft(session, drafted, { input, state, profile, willRun: mode !== "preview" });
  const { plan: ordered, attempt } = await schedule(draft, { ...wanted, state, generated: input.generated }, profile);
  const plan = (await input.approve?.(ordered, state)) ?? ordered;
  if (mode !== "run") return { plan, state, attempt, components: [] };

  const recorder = createRecorder(session, plan, state, attempt, policy);
  session.emit(plannedEvent(plan, attempt));
  const { healthRules } = state;
  const executions = execute(session, plan, { ...recorder, policy, waits, healthRules, emitFor: profile.emitFor });
  const components = await Promise.all(
    executions.map(async (running): Promise<ComponentResult> => {
      const execution = await running;
      const own = { ...session, emit: profile.emitFor?.(execution.name) ?? session.emit };
      recorder.note(execution);
      const rollBack = (): Promise<RollbackResult | string> =>
        undo(own, execution, { attempt, recorder, state, profile }, runPipeline);
      return { ...execution, ...(await recover(own, execution, profile.recovery, rollBack)) };
    }),
  );
  const recorded = await recorder.finish(components);
  await Promise.all(recorded.map((component) => cleanUpHooks(session, component, recorder.inventory())));
  return { plan, state, attempt, components: recorded };
}
