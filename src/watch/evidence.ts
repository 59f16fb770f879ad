// Logs and events that back up a cause. The verdict does not depend on them, so failing to get them is no error.
import type { Cause } from "../health/types.ts";
import { untilAborted, withTimeLimit } from "../kube/abort.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import { type ClusterEvent, isKind, onlyKind, type Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { isOwnEvent } from "../model/cluster-events.ts";
import { eventWithoutOutput } from "../model/pod-output.ts";
import { TYPES } from "../model/resource-type.ts";
import { poll } from "../util/clock.ts";
import { at, uniqueBy } from "../util/data.ts";
import { learnSecretsOf } from "./pod-secrets.ts";

export const LOG_LINES = 25;
export const EVENTS = 6;
/** How long all the evidence for a verdict may take. A node that does not answer must not hold back a rollback. */
export const EVIDENCE_LIMIT = 10_000;
const EVENT_LAG = 30_000;

/** Gathers evidence under one time limit. When that passes, each request gives up, and what has arrived is kept. */
export async function gather<T>(runtime: ReadOnlyRuntime, work: (limited: ReadOnlyRuntime) => Promise<T>): Promise<T> {
  if (runtime.signal.aborted) return work(runtime);
  return withTimeLimit(runtime, EVIDENCE_LIMIT, (signal) => work({ ...runtime, signal }));
}

/** The answer, unless it is an error or comes after the runtime's signal has aborted. */
export function bestEffort<T>({ signal }: ReadOnlyRuntime, answer: Promise<T>): Promise<T | undefined> {
  return untilAborted(answer, signal).catch(() => undefined);
}

export async function logOf(runtime: ReadOnlyRuntime, { pod, container, previous }: Cause): Promise<string[]> {
  const { cluster, signal, logLines: lines = LOG_LINES } = runtime;
  if (!pod || !container || lines === 0) return [];
  const { namespace = "", name } = pod.metadata;
  const tail = async (ofPrevious: boolean): Promise<string[]> => {
    const request = { namespace, pod: name, container, lines, previous: ofPrevious, signal };
    const log = await bestEffort(runtime, cluster.tailLog(request));
    return log?.[0]?.startsWith("unable to retrieve container logs") ? [] : (log ?? []);
  };
  const [[unread], log] = await Promise.all([learnSecretsOf(runtime, pod), tail(previous ?? false)]);
  if (unread) return [`(the log is not shown, because ${unread} could not be read to mask its values)`];
  // A restart between the status and our request moves the run that failed from one log to the other.
  return log.length === 0 && previous !== undefined ? tail(!previous) : log;
}

async function eventsAbout(
  runtime: ReadOnlyRuntime,
  { metadata: { namespace, uid } }: KubeObject,
  filter = "",
): Promise<KubeObject[]> {
  const collection = { type: TYPES.Event, namespace, fieldSelector: `involvedObject.uid=${uid}${filter}` };
  return (await bestEffort(runtime, runtime.cluster.list(collection, runtime))) ?? [];
}

export async function warningEventsOf(
  runtime: ReadOnlyRuntime,
  subjects: readonly (KubeObject | Pod | undefined)[],
): Promise<string[]> {
  const warningsAbout = async (subject: KubeObject): Promise<ClusterEvent[]> => {
    const [events, unread] = await Promise.all([
      eventsAbout(runtime, subject, ",type=Warning"),
      learnSecretsOf(runtime, subject),
    ]);
    const warnings = onlyKind(events, "Event").filter((event) => !isOwnEvent(event));
    return isKind(subject, "Pod") && unread.length > 0 ? warnings.map(eventWithoutOutput) : warnings;
  };
  const lists = await Promise.all(
    uniqueBy(subjects, (subject) => subject?.metadata.uid).flatMap((subject) =>
      subject ? [warningsAbout(subject)] : [],
    ),
  );
  const events = lists
    .flat()
    .toSorted((a, b) => Number(b.metadata.resourceVersion) - Number(a.metadata.resourceVersion));
  return uniqueBy(events, ({ reason, message }) => `${reason} ${message?.replace(/pods "[^"]*"/, "")}`)
    .slice(0, EVENTS)
    .toReversed()
    .map(
      ({ reason, message = "", count = 1 }) => `${reason}: ${message.trim()}${count > 1 ? ` (${count} times)` : ""}`,
    );
}

/** How a Job ended that was cleaned up while we could not see it. Only its events remain. */
export async function lastConditionOf(runtime: ReadOnlyRuntime, job: KubeObject): Promise<object | undefined> {
  const findEnd = async () =>
    onlyKind(await gather(runtime, (limited) => eventsAbout(limited, job)), "Event").find(({ reason = "" }) =>
      /^(Completed|BackoffLimitExceeded|DeadlineExceeded|PodFailurePolicy)$/.test(reason),
    );
  // Events are stored in the background, so a Job that cleans itself up can be gone before its last one is there.
  const limit = at(job, "spec", "ttlSecondsAfterFinished") === undefined ? 0 : EVENT_LAG;
  let end: ClusterEvent | undefined;
  await poll(runtime, limit, async () => (end = await findEnd()) !== undefined);
  return (
    end && {
      type: end.reason === "Completed" ? "Complete" : "Failed",
      status: "True",
      reason: end.reason,
      message: end.message,
    }
  );
}
