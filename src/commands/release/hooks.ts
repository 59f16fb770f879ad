// Runs the Helm hooks of `delete` and `rollback`. Each phase goes through the pipeline, with only its hooks as manifests.

import { randomUUID } from "node:crypto";
import { runPipeline } from "../../engine/pipeline.ts";
import { previewOf } from "../../engine/preview.ts";
import { NO_RECOVERY, type Profile, type Transform } from "../../engine/profile.ts";
import { type PipelineResult, resultOf } from "../../engine/result.ts";
import { pickAll } from "../../engine/run.ts";
import type { Emit } from "../../model/events.ts";
import { hookEventsOf } from "../../model/helm-hooks.ts";
import { keyOf } from "../../model/object.ts";
import { type Problem, Refusal } from "../../model/problem.ts";
import type { StoredRevision } from "../../model/record.ts";
import type { PlannedChange } from "../../model/result.ts";
import { asCommandHooks, placeHooks } from "../../plan/helm-hooks.ts";
import type { OrderRule } from "../../plan/slots.ts";
import { type Inventory, keysOf } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { inventoryOf } from "../../release/inventory.ts";
import type { Ledger } from "../../release/ledger.ts";
import type { ReleaseRecord } from "../../release/record.ts";
import type { HookOptions, VerdictOptions } from "../options.ts";
import { deployProfile } from "../profile.ts";
import type { PartialResult } from "../session.ts";
import { recordedInput } from "./recorded.ts";

export type HookEvent = `${"pre" | "post"}-${"delete" | "rollback"}`;

/** The hooks of one command. */
export type Hooks = {
  /** What each phase would write. */
  preview: () => Promise<Record<"pre" | "post", PlannedChange[]>>;
  /** Runs the command's own work between the two phases. Each of the three runs only if those before it have passed. */
  around: (work: () => Promise<PartialResult>, skipsPre?: boolean) => Promise<PartialResult>;
};

/**
 * Covers only the hooks, so nothing else can be pruned. A hook that a deploy runs too is in the inventory, and its entry
 * follows it when it is made again.
 */
function hooksLedger({ release }: ReleaseSession, record: ReleaseRecord, isGone: boolean): Ledger {
  const runId = randomUUID();
  const save = async (entries: Inventory): Promise<void> => {
    if (entries.size === 0 || isGone) return;
    await record.save((head) => ({ ...head, inventory: head.inventory.map((one) => entries.get(keyOf(one)) ?? one) }));
  };
  return {
    release,
    permissions: [],
    async open(desired) {
      const own = pickAll(inventoryOf(record.head.inventory), keysOf(desired));
      return { salt: record.head.salt, inventory: inventoryOf(own) };
    },
    deployIds: async () => () => runId,
    attempt: async () => ({ begin: save, save }),
  };
}

function hooksProfile(ledger: Ledger, event: HookEvent, options: VerdictOptions): Profile {
  // What follows a pre hook depends on it, even with --no-wait.
  const profile = deployProfile(ledger, { ...options, wait: event.startsWith("pre-") ? undefined : options.wait });
  const placed: Transform = {
    name: "helm-hooks",
    afterRead: (desired, state) => ({
      desired: asCommandHooks(
        placeHooks(desired, () => [event]),
        state,
        event === "post-delete",
      ),
    }),
  };
  const underEvent: OrderRule = {
    place: (_changes, slots) => [...slots].map(([key, slot]) => [key, { ...slot, stage: event }]),
  };
  const order = [...profile.order, underEvent];
  return { ...profile, transforms: [placed], revisers: [], strategies: [], checks: [], order, recovery: NO_RECOVERY };
}

function withWayOut(problem: Problem): Problem {
  return { ...problem, hint: [problem.hint, "To go on without hooks, add --no-hooks."].filter(Boolean).join(" ") };
}

/** Once a hook may have run, a refusal can no longer promise that nothing was changed. */
function asFailure(error: unknown): PartialResult {
  if (!(error instanceof Refusal)) throw error;
  return { outcome: "failed", problems: [...error.problems] };
}

/** The hooks that a revision recorded for this command, if it has any and they are wanted. */
export async function hooksOf(
  session: ReleaseSession,
  record: ReleaseRecord,
  revision: StoredRevision | undefined,
  command: "delete" | "rollback",
  options: VerdictOptions & HookOptions,
): Promise<Hooks | undefined> {
  if (!revision?.hooks || options.hooks === false) return undefined;
  const { judging } = revision;
  const refusedWithWayOut = (error: unknown): never => {
    throw error instanceof Refusal ? new Refusal(error.problems.map(withWayOut)) : error;
  };
  const { hooks = [] } = await record.store.contentsOf(revision).catch(refusedWithWayOut);
  const manifestsOf = (event: HookEvent): typeof hooks => hooks.filter((hook) => hookEventsOf(hook).includes(event));
  const [pre, post] = [`pre-${command}`, `post-${command}`] as const;
  if (manifestsOf(pre).length + manifestsOf(post).length === 0) return undefined;

  // The count of changes is the command's own.
  const emit: Emit = (event) => (event.type === "planned" ? undefined : session.emit(event));
  async function phase(event: HookEvent, mode: "run" | "check" | "preview"): Promise<PipelineResult | undefined> {
    if (manifestsOf(event).length === 0) return undefined;
    const profile = hooksProfile(hooksLedger(session, record, event === "post-delete"), event, options);
    const input = recordedInput(session, manifestsOf(event), judging);
    return runPipeline({ ...session, emit }, input, profile, mode).catch(refusedWithWayOut);
  }
  async function run(event: HookEvent): Promise<PartialResult> {
    const ran = await phase(event, "run");
    const { outcome, resources, problems } = ran
      ? resultOf(ran)
      : { outcome: "succeeded" as const, resources: [], problems: [] };
    return { outcome, resources, problems: outcome === "interrupted" ? problems : problems.map(withWayOut) };
  }
  async function planned(event: HookEvent): Promise<PlannedChange[]> {
    const previewed = await phase(event, "preview");
    return previewed ? (await previewOf(session, previewed.plan)).changes : [];
  }

  return {
    preview: async () => ({ pre: await planned(pre), post: await planned(post) }),
    async around(work, skipsPre) {
      await phase(post, "check");
      const before = skipsPre ? undefined : await run(pre);
      if (before && before.outcome !== "succeeded") return before;
      const own = await work().catch(asFailure);
      const after = own.outcome === "succeeded" ? await run(post).catch(asFailure) : own;
      const resources = [before, own, after].flatMap((one) => one?.resources ?? []);
      // What the command itself did to an object says more than its part in a hook.
      const said = new Map([...resources, ...(own.resources ?? [])].map((one) => [keyOf(one), one]));
      const outcome = after.outcome === "refused" ? "failed" : after.outcome;
      return { ...own, outcome, problems: after.problems, resources: [...said.values()] };
    },
  };
}
