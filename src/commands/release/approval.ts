// Saves a plan, and holds a deploy to one: the reads that `plan/approval/` needs.
import { statSync } from "node:fs";
import type { Input } from "../../engine/profile.ts";
import type { PipelineResult } from "../../engine/result.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import { warnOf } from "../../kube/runtime.ts";
import { keyOf, type KubeObject } from "../../model/object.ts";
import { type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import type { PlannedChange } from "../../model/result.ts";
import type { SavedPlan, SavedPlans } from "../../model/saved-plan.ts";
import { type Binding, bindPlan } from "../../plan/approval/bind.ts";
import { keptByPlan, staleProblems } from "../../plan/approval/compare.ts";
import { digesterFor } from "../../plan/approval/field-digests.ts";
import { PLAN_FORMAT, planFor, plansIn } from "../../plan/approval/format.ts";
import { ANY, randomBetween, type StandIns } from "../../plan/approval/generated.ts";
import { hasAutoscaledCount, scalesReplicas, scaleTargetOf } from "../../plan/autoscalers.ts";
import { byKey } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { anchorsIn } from "../../release/anchors.ts";
import type { Store } from "../../release/store.ts";
import { once } from "../../sources/snapshot.ts";
import type { PlanOptions, SavePlanOptions } from "../options.ts";
import { loadPlans, writePlans } from "../plan-file.ts";
import { type LoadedInput, loadInput } from "./input.ts";

const NAMED_FIELDS = 10;

/** Checks a plan against the record with which it was made. */
export type Approval = (store: Promise<Store>) => NonNullable<Input["approve"]>;

type DigestKey = { keyedBy: string; key: string };

/** `wanted` is where an approved plan had its key from. */
async function digestKeyOf(session: ReleaseSession, store: Store, wanted?: string): Promise<DigestKey> {
  const { cluster, namespace } = session;
  // A restore from backup copies the salt to another cluster, but not the UID.
  if (store.exists) return { keyedBy: "record", key: `${store.head.salt} ${store.uid}` };
  for (const [keyedBy, address] of anchorsIn(namespace)) {
    if (wanted !== undefined && wanted !== keyedBy) continue;
    const read = cluster.get(address, session);
    const uid = (await (wanted ? read : ifAllowed(read)))?.metadata.uid;
    if (uid) return { keyedBy, key: uid };
  }
  // The approved plan's object is not in this cluster, and the comparison says so.
  if (wanted !== undefined) return { keyedBy: "", key: "" };
  throw new Refusal({
    code: "forbidden",
    message: "a first plan needs a key for its digests, and this account can read nothing to make one from",
    hint: `Allow it to get the ConfigMap kube-root-ca.crt in ${namespace}.`,
  });
}

/** Whether a path can be read a second time, which standard input and a pipe cannot. */
function isRereadable(path: string): boolean {
  const stats = path === "-" ? undefined : statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && (stats.isFile() || stats.isDirectory());
}

/** What the input's charts and templates make up at random. Rendering them a second time shows it. */
async function randomIn(session: ReleaseSession, input: LoadedInput, options: PlanOptions): Promise<StandIns> {
  const again = { ...options, files: options.files?.filter(isRereadable), stdin: undefined };
  const target = input.context.target && { ...input.context.target, note: () => {} };
  const context = { ...input.context, target, generated: async () => input.generated, isSecond: true };
  const second = await loadInput({ ...session, emit: () => {} }, again, context);
  const objectsOf = ({ manifests, hooks }: LoadedInput): KubeObject[] =>
    [...new Set([...manifests, ...hooks])].map(({ object }) => object);
  return randomBetween(objectsOf(input), objectsOf(second));
}

type Rendered = { input: LoadedInput; options: PlanOptions; random: StandIns };

async function bindingOf(
  session: ReleaseSession,
  { input, options, random }: Rendered,
  store: Store,
  wanted?: string,
): Promise<Binding> {
  const { name: release, namespace } = session.release;
  const { keyedBy, key } = await digestKeyOf(session, store, wanted);
  const { revisions, generated: recorded = {} } = store.head;
  const latest = revisions.at(-1);
  const fresh = Object.entries(input.generated).filter(([name, value]) => recorded[name] !== value);
  return {
    release,
    namespace,
    after: latest ? `${latest.revision} (${latest.outcome})` : "none",
    keyedBy,
    digest: digesterFor(`plan ${namespace}/${release} ${key}`),
    mask: store.exists ? undefined : session.redactor.text,
    flags: options,
    judging: input.judging,
    hooks: input.hooks.map(({ object }) => object),
    generated: new Map([...random, ...fresh.map(([, value]) => [value, ANY] as const)]),
  };
}

function looseWarnings({ objects, notes }: SavedPlan): Problem[] {
  const fields = objects.flatMap(({ object, byKeyAlone = [] }) => byKeyAlone.map((field) => `${object} ${field}`));
  const rest = fields.length > NAMED_FIELDS ? `, and ${fields.length - NAMED_FIELDS} more that the file lists` : "";
  const hint = `The deploy may write other values in ${fields.slice(0, NAMED_FIELDS).join(", ")}${rest}.`;
  return notes.length > 0
    ? [{ code: "bound-by-key", message: notes.join("; "), ...(fields.length > 0 && { hint }) }]
    : [];
}

export type Planned = PipelineResult & { store: Store; input: LoadedInput; changes: readonly PlannedChange[] };

/** The plan as it is saved. It is written to `options.save` if that is a path. */
export async function savePlan(
  session: ReleaseSession,
  planned: Planned,
  options: PlanOptions & SavePlanOptions,
): Promise<SavedPlans> {
  const { input, store, changes } = planned;
  const binding = await bindingOf(session, { input, options, random: await randomIn(session, input, options) }, store);
  const spared = new Set(changes.filter(({ action }) => action === "kept").map(keyOf));
  const { plan } = bindPlan(planned.plan, { ...binding, spared });
  warnOf(session, looseWarnings(plan));
  const saved = {
    format: PLAN_FORMAT,
    plans: [{ ...(options.environment && { environment: options.environment }), ...plan }],
  };
  if (typeof options.save === "string") await writePlans(options.save, saved);
  return saved;
}

/** Reads the approved plan, and gives the check that refuses any other. */
export async function approvalOf(
  session: ReleaseSession,
  given: string | SavedPlans,
  input: LoadedInput,
  options: PlanOptions,
): Promise<Approval> {
  const { name, namespace } = session.release;
  const source = typeof given === "string" ? given : undefined;
  const approved = planFor(
    plansIn(await once(input.context, ["plan"], () => loadPlans(given, session.signal)), options.environment, source),
    name,
    namespace,
    source,
  );
  const rendered = { input, options, random: await randomIn(session, input, options) };

  return (store) => async (plan, state) => {
    const now = bindPlan(plan, await bindingOf(session, rendered, await store, approved.keyedBy));
    // The autoscalers as they are now count, since the manifests may point one at a new version.
    const scalers = [...(state.autoscalers ?? []), ...state.live.values()].filter(scalesReplicas);
    const targets = new Set(scalers.map(scaleTargetOf));
    refuseIfAny(staleProblems(approved, now, (live) => targets.has(keyOf(live)) || hasAutoscaledCount(live)));
    const kept = keptByPlan(approved, now);
    const removals = Object.values(plan.removals).map((removal) =>
      kept.has(removal.key) ? { ...removal, keep: "the approved plan keeps it" } : removal,
    );
    return { ...plan, removals: byKey(removals) };
  };
}
