// The controller's main loop: check permissions, stand by, lead, and start over when the Lease or the API server is
// lost.
import type { ClusterOptions, VerdictOptions } from "../commands/options.ts";
import { requirePermissions } from "../commands/rollout/find.ts";
import { operate } from "../commands/session.ts";
import { waitOptionsOf } from "../commands/validate.ts";
import { hasCode } from "../kube/api-error.ts";
import { anyOf, type Session } from "../kube/runtime.ts";
import { Refusal } from "../model/problem.ts";
import type { Result } from "../model/result.ts";
import { acquireLock } from "../release/lock.ts";
import { sleep } from "../util/clock.ts";
import type { WaitOptions } from "../watch/watcher.ts";
import { lead } from "./lead.ts";
import { controllerPermissions } from "./permissions.ts";
import { type Log, type LogEntry, messageOf, type Metrics, serve } from "./telemetry.ts";

export type { LogEntry } from "./telemetry.ts";

export type ControllerOptions = ClusterOptions &
  Pick<VerdictOptions, "maxRestarts" | "grace" | "settle"> & {
    /** Look after every namespace. `namespace` then only says where the Lease is. */
    allNamespaces?: boolean;
    /** `HOST:PORT` or `:PORT`, for /healthz and /metrics. Without it nothing is served. */
    listen?: string;
    onLog?: (entry: LogEntry) => void;
  };

type ControllerContext = { session: Session; watched?: string; waits: WaitOptions; log: Log; metrics: Metrics };

/** The default grace for a missing dependency. It is long because other tools apply objects in any order. */
const GRACE = "2m";
const RETRY = 2000;

async function acquireAndLead({ session, watched, waits, log, metrics }: ControllerContext): Promise<void> {
  const { cluster, namespace } = session;
  const name = watched ? "tiderun-controller" : "tiderun-controller-all";
  const onWait = (leader: string): void => {
    metrics.unhealthyReason = undefined;
    log("info", "standing by", { leader });
  };
  const request = { namespace, name, purpose: "controller", timeout: Infinity, onWait, signal: session.signal };
  const lock = await acquireLock(cluster, request);
  Object.assign(metrics, { isLeader: true, unhealthyReason: undefined });
  log("info", "leading", { lease: `${namespace}/${name}`, watching: watched ?? "all namespaces" });
  try {
    await lead(
      { cluster, signal: anyOf(session.signal, lock.lost), assertLockHeld: lock.assertHeld, waits, log, metrics },
      watched,
    );
    if (lock.lost.aborted) log("warn", "no longer leading, because its Lease was taken or deleted");
  } finally {
    metrics.isLeader = false;
    await lock.release();
  }
}

async function leadUntilStopped(context: ControllerContext): Promise<void> {
  const { session, log, metrics } = context;
  for (let isFirst = true; !session.signal.aborted; isFirst = false) {
    try {
      await acquireAndLead(context);
    } catch (error) {
      if (session.signal.aborted) return;
      if (isFirst && hasCode(error, 404)) {
        throw new Refusal({ code: "namespace-missing", message: `namespace ${session.namespace} does not exist` });
      }
      if (isFirst && hasCode(error, 403)) throw error;
      metrics.errors++;
      metrics.unhealthyReason = messageOf(error);
      log("error", metrics.unhealthyReason);
      await sleep(session.clock, RETRY, session.signal).catch(() => undefined);
    }
  }
}

/** Rolls back annotated workloads until `signal` aborts, and then resolves as `succeeded`. */
export function controller(options: ControllerOptions): Promise<Result> {
  const log: Log = (level, message, details) =>
    options.onLog?.({ time: new Date().toISOString(), level, message, ...details });
  const onEvent: ClusterOptions["onEvent"] = (event) => {
    if (event.type === "started") log("info", "started", { context: event.context, server: event.server });
    if (event.type === "note") log("warn", event.message);
    options.onEvent?.(event);
  };
  return operate({ ...options, onEvent }, {}, async (session) => {
    const { maxRestarts, settle, grace = GRACE } = options;
    const waits = waitOptionsOf({ maxRestarts, settle, grace });
    const watched = options.allNamespaces ? undefined : session.namespace;
    await requirePermissions(session, controllerPermissions(watched));
    const metrics: Metrics = { isLeader: false, workloads: 0, rollouts: 0, errors: 0, events: new Map() };
    const stopServing = options.listen === undefined ? undefined : await serve(options.listen, metrics, log);
    try {
      await leadUntilStopped({ session, watched, waits, log, metrics });
    } finally {
      stopServing?.();
    }
    log("info", "stopped");
    return { outcome: "succeeded" };
  });
}
