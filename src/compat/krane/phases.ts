// Reports each of krane's phases even when it has nothing to write, so that its number and its metrics do not come and go.

import type { Reviser } from "../../engine/profile.ts";
import type { Session } from "../../kube/runtime.ts";
import type { Emit } from "../../model/events.ts";
import type { Definitions } from "./checks.ts";
import type { KraneOptions } from "./options.ts";
import { PREDEPLOY, priorityWaves } from "./order.ts";

export type Phases = {
  /** Counts the priority resources, and changes nothing. */
  count: Reviser;
  /** The session's sink, which also begins the first phase once there is a plan. */
  emit: Emit;
  /** Begins the main phase, if no step has. */
  beginMain: () => void;
};

/** Without `definitions` nothing is predeployed, as in global-deploy. */
export function phasesOf(
  session: Session,
  definitions: Definitions | undefined,
  { onMilestone }: KraneOptions,
): Phases {
  let priorityCount = 0;
  let stage: string | undefined;
  const emit: Emit = (event) => {
    const isRepeated = event.type === "stage" && event.name === stage;
    if (event.type === "stage") stage = event.name;
    if (!isRepeated) session.emit(event);
    if (event.type === "planned" && !stage) emit({ type: "stage", name: priorityCount > 0 ? PREDEPLOY : "main" });
  };
  return {
    async count(_session, planned) {
      priorityCount = definitions ? priorityWaves(planned.changes, definitions).flat().length : 0;
      onMilestone?.({ type: "counted", what: "priority_resources", count: priorityCount });
      return { changes: planned.changes, removals: planned.removals };
    },
    emit,
    beginMain: () => (stage === PREDEPLOY ? emit({ type: "stage", name: "main" }) : undefined),
  };
}
