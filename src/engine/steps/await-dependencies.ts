// The `await-dependencies` step: waits for objects that this run does not judge, by asking the server for them.

import { healthOf, settingsUnder } from "../../health/assess.ts";
import type { Health } from "../../health/types.ts";
import { hasCode, ifAllowed } from "../../kube/api-error.ts";
import { addressOf, anyOf, type Runtime } from "../../kube/runtime.ts";
import { isKind, isWorkload } from "../../model/kinds.ts";
import { ACTIVE, VERSION, VERSION_OF } from "../../model/marks.ts";
import { idOf, type KubeObject, nameOf } from "../../model/object.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import { type ResourceType, TYPES, versionsOf } from "../../model/resource-type.ts";
import { selectorOf } from "../../model/selector.ts";
import { serves } from "../../plan/exemptions.ts";
import type { Dependency, StepOf } from "../../plan/steps.ts";
import type { Change } from "../../plan/types.ts";
import { poll } from "../../util/clock.ts";
import { at, itemsAt } from "../../util/data.ts";
import { formatDuration } from "../../util/duration.ts";
import { PASSED, type Verdict } from "../../watch/verdict.ts";
import { boundsOf, pickAll, type Run } from "../run.ts";
import { definitionOf } from "./await.ts";

/** How long a dependency is waited for, unless the dependent has a timeout of its own. */
const DEPENDENCY_WAIT = 600_000;

type Unmet = { dependency: Dependency; why: string; hasFailed?: boolean };

/** The object, or for a Deployment that a strategy has named by version, the version that has the traffic. */
async function read(runtime: Runtime, type: ResourceType, { id }: Dependency): Promise<KubeObject | undefined> {
  const found = await runtime.cluster.get(addressOf(type, id), runtime).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
  });
  if (found || id.kind !== "Deployment" || id.group !== "apps") return found ?? undefined;
  const versions = await ifAllowed(
    runtime.cluster.list({ type, namespace: id.namespace, labelSelector: VERSION }, runtime),
  );
  return versions?.find(
    ({ metadata: { annotations } }) => annotations?.[VERSION_OF] === id.name && annotations[ACTIVE] === "true",
  );
}

/** Whether the Service selects pods and none is ready. It is false where that may not be read. */
async function lacksEndpoint(runtime: Runtime, service: KubeObject): Promise<boolean> {
  const { name, namespace } = service.metadata;
  if (!selectorOf(service) || at(service, "spec", "type") === "ExternalName") return false;
  const labelSelector = `kubernetes.io/service-name=${name}`;
  const slices = await ifAllowed(
    runtime.cluster.list({ type: TYPES.EndpointSlice, namespace, labelSelector }, runtime),
  );
  const endpoints = slices?.flatMap((slice) => itemsAt(slice, "endpoints"));
  return endpoints?.every((endpoint) => at(endpoint, "conditions", "ready") === false) ?? false;
}

/** Why the dependency is not ready, if it is not. `waited` is for how long it has been waited for. */
async function unmet(
  run: Run,
  dependency: Dependency,
  dependents: Change[],
  waited: number,
): Promise<Unmet | undefined> {
  const { runtime, waits } = run;
  const { id, enough, needsEndpoint } = dependency;
  const type = dependency.type ?? versionsOf(await runtime.cluster.discover({ ...runtime, refresh: true }), id)[0];
  const object = type && (await read(runtime, type, dependency));
  if (!type || !object) return { dependency, why: type ? "does not exist" : "is of a kind that is not installed" };
  if (object.metadata.deletionTimestamp) return { dependency, why: "is being deleted" };
  // A claim may bind only when the dependent uses it.
  if (enough === "exists" || isKind(object, "PersistentVolumeClaim")) return undefined;
  if (needsEndpoint && isKind(object, "Service") && !dependents.some((one) => serves(object, one.object)))
    return (await lacksEndpoint(runtime, object)) ? { dependency, why: "has no ready endpoint" } : undefined;

  const judged: Health = healthOf(object, {
    now: runtime.clock.now(),
    policy: { ...waits.health, settle: 0, jobPassesAfter: undefined },
    settings: settingsUnder(run.healthRules, object),
    definition: await definitionOf(run, { type, object }),
  });
  const { state, detail, progress } =
    judged.fallback && waited >= judged.fallback.after ? judged.fallback.health : judged;
  if (state === "ready" || state === "unverified" || (enough === "serves" && isWorkload(object) && progress?.ready))
    return undefined;
  const hasFailed = state === "failed";
  // A Pod's detail may quote its output, and nobody has read the Secrets that could be in that.
  const why = `${hasFailed ? "has failed" : "is not ready"}${isKind(object, "Pod") ? "" : `: ${detail}`}`;
  return { dependency, why, hasFailed };
}

function describe({ dependency: { id }, why }: Unmet, { object }: Change): string {
  const place = id.namespace && id.namespace !== object.metadata.namespace ? ` in ${id.namespace}` : "";
  return `${nameOf(id)}${place}, which ${why}`;
}

export async function runAwaitDependencies(run: Run, step: StepOf<"await-dependencies">): Promise<Verdict> {
  const { runtime } = run;
  const { clock } = runtime;
  const { deadline, cancel } = boundsOf(run, step);
  const dependents = pickAll(run.changes, step.keys);
  const begun = clock.now();
  const ownLimit = Math.max(
    ...dependents.map(({ settings }) => settings.timeout ?? (deadline === Infinity ? DEPENDENCY_WAIT : Infinity)),
  );
  const limit = Math.max(0, Math.min(deadline - begun, ownLimit));

  let pending: Unmet[] = [];
  const told = new Map<Change, string>();
  await poll({ clock, signal: anyOf(runtime.signal, cancel) }, limit, async () => {
    const answers = await Promise.all(step.dependencies.map((one) => unmet(run, one, dependents, clock.now() - begun)));
    pending = answers.flatMap((answer) => answer ?? []);
    for (const dependent of pending.length > 0 ? dependents : []) {
      const detail = `it depends on ${pending.map((one) => describe(one, dependent)).join(", and on ")}`;
      if (told.get(dependent) !== detail)
        runtime.emit({ type: "health", object: idOf(dependent.object), state: "waiting", detail });
      told.set(dependent, detail);
    }
    return pending.length === 0 || pending.some(({ hasFailed }) => hasFailed);
  });
  if (pending.length === 0) return PASSED;

  const failed = pending.filter(({ hasFailed }) => hasFailed);
  const problems = dependents.flatMap((dependent) =>
    (failed.length > 0 ? failed : pending).map((one): Problem => ({
      code: "dependency-not-ready",
      ...locationOf(dependent),
      message: `it was not written${one.hasFailed ? "" : ` after ${formatDuration(limit)}`}: it depends on ${describe(one, dependent)}`,
      hint: `Deploy again once ${nameOf(one.dependency.id)} is ready, or drop the dependency.`,
    })),
  );
  return { outcome: failed.length > 0 ? "failed" : "timed-out", problems };
}
