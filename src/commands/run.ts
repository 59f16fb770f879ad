import { randomBytes } from "node:crypto";
import { listIn } from "../engine/read.ts";
import { defaultContainerOf, isolated, podFrom, runningOnce, withoutServing } from "../generators/one-off-pod.ts";
import { ApiError } from "../kube/api-error.ts";
import { type Session, warnOf } from "../kube/runtime.ts";
import { isKind } from "../model/kinds.ts";
import { idOf, type KubeObject, nameOf } from "../model/object.ts";
import { about, Unreachable } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import type { Result } from "../model/result.ts";
import { needs } from "../plan/permissions.ts";
import { readReleasesBehind } from "../release/behind.ts";
import { resolveTargets } from "../workloads/targets.ts";
import { type OneOff, POD_TEMPLATE, readSource, runOneOff } from "./one-off.ts";
import type { ClusterOptions, VerdictOptions } from "./options.ts";
import { requirePermissions } from "./rollout/find.ts";
import { operate } from "./session.ts";
import { badOption, waitOptionsOf } from "./validate.ts";

export type RunOptions = ClusterOptions &
  Pick<VerdictOptions, "timeout" | "grace"> & {
    /** `deployment/NAME`, `cronjob/NAME` or `podtemplate/NAME`. A name alone is a PodTemplate's. */
    from: string;
    /** In place of the container's own command and arguments. */
    command?: readonly string[];
    container?: string;
    image?: string;
    env?: Readonly<Record<string, string>>;
    /** Added to the pod, after those by which others would select it are dropped. */
    labels?: Readonly<Record<string, string>>;
    /** Leave the pod in the cluster afterwards. An abort deletes it all the same. */
    keep?: boolean;
    /** Told which container does the work, before any `log` event. */
    onContainer?: (name: string) => void;
  };

export type RunResult = Result & {
  pod?: string;
  container?: string;
  /** The container's. Absent when it never ran to an end. */
  exitCode?: number;
};

const SOURCES: readonly [RegExp, ResourceType][] = [
  [/^(deploy|deployments?(\.apps)?)$/i, TYPES.Deployment],
  [/^(cj|cronjobs?(\.batch)?)$/i, TYPES.CronJob],
  [/^podtemplates?$/i, POD_TEMPLATE],
];

const SELECTING = [TYPES.Service, TYPES.ReplicaSet, TYPES.ReplicationController, TYPES.DaemonSet];

async function findSource(session: Session, from: string): Promise<KubeObject> {
  const [, word = "podtemplate", name] = /^(?:([^/]+)\/)?([a-z\d][a-z\d.-]*)$/.exec(from) ?? [];
  const type = SOURCES.find(([pattern]) => pattern.test(word))?.[1];
  if (!type || !name) throw badOption("the source", from, "deployment/NAME, cronjob/NAME or podtemplate/NAME");
  // This also finds the version of a blue-green Deployment that has the traffic.
  const [deployment] =
    type === TYPES.Deployment
      ? await resolveTargets(session.cluster, { words: [`deployment/${name}`] }, session, session)
      : [];
  return deployment ?? readSource(session, type, name);
}

/** Deletes the one-off task, unless it is to stay. That may follow an abort, so it heeds no signal. */
async function cleanUp(session: Session, { stored, outcome, isLogWhole }: OneOff, keep: boolean): Promise<void> {
  if (!stored) return;
  const note = (message: string): void => session.emit({ type: "note", message });
  const id = idOf(stored);
  const stays = keep || !isLogWhole || outcome === "unknown";
  if (stays && outcome !== "interrupted") return note(`${nameOf(id)} is left in the cluster`);
  try {
    await session.cluster.remove({ type: TYPES.Pod, ...id }, { uid: stored.metadata.uid });
    note(`deleted ${nameOf(id)}`);
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
    const message = `it could not be deleted, and may still be running: ${error.message}`;
    warnOf(session, [{ code: "server-error", ...about(id), message }]);
  }
}

/** Runs a one-off pod from a live object's template, and passes on its log as `log` events. */
export function run(options: RunOptions): Promise<RunResult> {
  const { command = [], image, env, labels, keep = false } = options;
  return operate<Partial<RunResult>>(options, {}, async (session) => {
    // A sidecar that keeps crashing is no reason to cut the task short.
    const waits = waitOptionsOf({ ...options, maxRestarts: Number.MAX_SAFE_INTEGER });
    const [source, neighbours] = await Promise.all([
      findSource(session, options.from),
      listIn(session, SELECTING, [session.namespace]),
      requirePermissions(session, needs(["delete"], TYPES.Pod, session.namespace)),
    ]);
    await readReleasesBehind(session, [source]);
    const container = options.container ?? defaultContainerOf(source);
    options.onContainer?.(container);
    const overrides = { container, image, env, ...(command.length > 0 && { command, args: [] }) };
    const copy = runningOnce(podFrom(source, overrides, `run-${randomBytes(4).toString("hex")}`));
    const task = isKind(source, "Deployment.apps") ? withoutServing(copy, container) : copy;
    const pod = isolated(task, neighbours && [source, ...neighbours], labels);

    // A task may be silent for hours, so only --timeout limits it.
    const ended = await runOneOff(session, pod, { waits, defaults: { timeout: Infinity } });
    await cleanUp(session, ended, keep);
    const { outcome, problems, resources, stored, exitCodes } = ended;
    return { outcome, problems, resources, pod: stored?.metadata.name, container, exitCode: exitCodes.get(container) };
  });
}
