// Creates a one-off pod and follows it to its end.
import { containersIn } from "../health/container.ts";
import { hasCode } from "../kube/api-error.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { beforeWrite, type Session, warnOf } from "../kube/runtime.ts";
import { type ObjectSettings, settingsOf } from "../model/annotations.ts";
import { isKind } from "../model/kinds.ts";
import { MANAGER } from "../model/marks.ts";
import { idOf, keyOf, type KubeObject } from "../model/object.ts";
import { about, Refusal } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import type { Result } from "../model/result.ts";
import { needs, watchPermissions } from "../plan/permissions.ts";
import { createWatcher, deadlineFor, type WaitOptions } from "../watch/watcher.ts";
import { requirePermissions } from "./rollout/find.ts";

export const POD_TEMPLATE: ResourceType = { ...TYPES.Pod, kind: "PodTemplate", plural: "podtemplates" };

export type OneOff = Pick<Result, "outcome" | "problems" | "resources"> & {
  /** The pod as it was created. */
  stored?: KubeObject;
  /** The exit code of each container that ended, by name. */
  exitCodes: Map<string, number>;
  /** Every line that the pod wrote was passed on. */
  isLogWhole: boolean;
};

export type OneOffOptions = { waits: WaitOptions; wait?: boolean; defaults?: ObjectSettings };

export async function readSource(session: Session, type: ResourceType, name: string): Promise<KubeObject> {
  const { cluster, namespace } = session;
  const source = await cluster.get({ type, namespace, name }, session);
  if (source) return source;
  throw new Refusal({ code: "template-not-found", message: `There is no ${type.kind} ${name} in ${namespace}` });
}

async function create(session: Session, pod: KubeObject): Promise<KubeObject> {
  const { cluster } = session;
  try {
    return await cluster.create(TYPES.Pod, pod, { manager: MANAGER, beforeSend: beforeWrite(session) });
  } catch (error) {
    if (hasCode(error, 400, 422))
      throw new Refusal({ code: "invalid-manifest", ...about(pod), message: error.message });
    // The name is random, so the pod that has it is ours, from an attempt whose reply was lost.
    const ours = hasCode(error, 409) && (await cluster.get({ type: TYPES.Pod, ...idOf(pod) }));
    if (ours) return ours;
    throw error;
  }
}

/** Never rejects for an expected reason once the pod may exist, so that the caller can clean up. */
export async function runOneOff(session: Session, pod: KubeObject, options: OneOffOptions): Promise<OneOff> {
  const { waits, wait = true, defaults } = options;
  const id = idOf(pod);
  const subject = { manifest: pod, type: TYPES.Pod };
  const watching = wait ? watchPermissions({ object: pod, type: TYPES.Pod }) : [];
  await requirePermissions(session, [...needs(["create"], TYPES.Pod, id.namespace), ...watching]);

  // The log has been shown, so a problem need not quote it.
  const watcher = createWatcher({ ...session, logLines: 0 }, waits);
  const run: OneOff = { outcome: "succeeded", problems: [], resources: [], exitCodes: new Map(), isLogWhole: true };
  try {
    if (wait) await watcher.startWatching([subject]);
    const write = { at: session.clock.now() };
    const stored = (run.stored = await create(session, pod));
    session.emit({ type: "applied", object: id, action: "created" });
    if (wait) {
      const settings = { ...defaults, ...settingsOf(pod) };
      await watcher.track([{ ...subject, stored, settings, write, streamLogs: true }]);
      const { outcome, problems } = await watcher.wait([keyOf(pod)], { deadline: deadlineFor(session, waits) });
      Object.assign(run, { outcome, problems });
      const last =
        (await session.cluster.get({ type: TYPES.Pod, ...id }, session)) ?? (await watcher.departed(keyOf(pod))).at(-1);
      const ended = last && isKind(last, "Pod") ? last : undefined;
      for (const { status } of ended ? containersIn(ended) : []) {
        const end = status.state?.terminated;
        if (end) run.exitCodes.set(status.name, end.exitCode);
        // A container that could not be started has no log.
        if (ended && end && end.reason !== "StartError" && !(await watcher.isLogWhole(ended, status.name)))
          run.isLogWhole = false;
      }
      session.signal.throwIfAborted();
    }
  } catch (error) {
    Object.assign(run, outcomeOfError(error, session.signal, run.stored !== undefined));
  } finally {
    watcher.close();
  }
  if (!run.isLogWhole && run.outcome !== "interrupted") {
    const hint = `Read it with: kubectl logs -n ${id.namespace} ${id.name}`;
    warnOf(session, [{ code: "log-incomplete", ...about(id), message: "its log could not all be read", hint }]);
  }
  const { state, detail } = watcher.healthOf(keyOf(pod)) ?? { state: "unverified", detail: "it was not waited for" };
  return { ...run, resources: run.stored ? [{ ...id, action: "created", state, detail }] : [] };
}
