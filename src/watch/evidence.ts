// Logs and events that back up a cause. The verdict does not depend on them, so failing to get them is no error.
import type { Cause } from "../health/types.ts";
import { ApiError } from "../kube/api-error.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import { type ClusterEvent, onlyKind, type Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { referencesOf } from "../model/pod-template.ts";
import { secretValuesOf } from "../model/redact.ts";
import { TYPES } from "../model/resource-type.ts";
import { poll } from "../util/clock.ts";
import { at, uniqueBy } from "../util/data.ts";

export const LOG_LINES = 25;
export const EVENTS = 6;
/** How long one request for evidence may take. A node that does not answer must not hold back the verdict. */
const EVIDENCE_LIMIT = 10_000;
const EVENT_LAG = 30_000;

async function bestEffort<T>(
  { signal }: ReadOnlyRuntime,
  read: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  try {
    return await read(AbortSignal.any([signal, AbortSignal.timeout(EVIDENCE_LIMIT)]));
  } catch {
    return undefined;
  }
}

/**
 * Teaches the redactor the Secrets that a pod reads, since it may print one that is not in the manifests. Resolves to
 * false when one that the account may read could not be read.
 */
export async function learnSecretsOf(
  { cluster, redactor, signal }: ReadOnlyRuntime,
  pod: KubeObject,
): Promise<boolean> {
  const names = new Set(
    referencesOf(pod).flatMap(({ kind, name, pull }) => (kind === "Secret" && !pull ? [name] : [])),
  );
  const reads = await Promise.allSettled(
    [...names].map((name) => cluster.get({ type: TYPES.Secret, namespace: pod.metadata.namespace, name }, { signal })),
  );
  for (const read of reads) if (read.status === "fulfilled" && read.value) redactor.learn(secretValuesOf(read.value));
  return reads.every(
    (read) => read.status === "fulfilled" || (read.reason instanceof ApiError && read.reason.code === 403),
  );
}

export async function logOf(runtime: ReadOnlyRuntime, { pod, container, previous }: Cause): Promise<string[]> {
  const lines = runtime.logLines ?? LOG_LINES;
  if (!pod || !container || lines === 0) return [];
  const { namespace = "", name } = pod.metadata;
  const tail = async (ofPrevious: boolean): Promise<string[]> => {
    const log = await bestEffort(runtime, (signal) =>
      runtime.cluster.tailLog({ namespace, pod: name, container, lines, previous: ofPrevious, signal }),
    );
    return log?.[0]?.startsWith("unable to retrieve container logs") ? [] : (log ?? []);
  };
  const [isSafe, log] = await Promise.all([learnSecretsOf(runtime, pod), tail(previous ?? false)]);
  if (!isSafe) return [];
  // A restart between the status and our request moves the run that failed from one log to the other.
  return log.length === 0 && previous !== undefined ? tail(!previous) : log;
}

async function eventsAbout(
  runtime: ReadOnlyRuntime,
  { metadata: { namespace, uid } }: KubeObject,
  filter = "",
): Promise<KubeObject[]> {
  const collection = { type: TYPES.Event, namespace, fieldSelector: `involvedObject.uid=${uid}${filter}` };
  return (await bestEffort(runtime, (signal) => runtime.cluster.list(collection, { signal }))) ?? [];
}

export async function warningEventsOf(
  runtime: ReadOnlyRuntime,
  subjects: readonly (KubeObject | Pod | undefined)[],
): Promise<string[]> {
  const lists = await Promise.all(
    uniqueBy(subjects, (subject) => subject?.metadata.uid).flatMap((subject) =>
      subject ? [eventsAbout(runtime, subject, ",type=Warning")] : [],
    ),
  );
  const events = onlyKind(lists.flat(), "Event").toSorted(
    (a, b) => Number(b.metadata.resourceVersion) - Number(a.metadata.resourceVersion),
  );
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
    onlyKind(await eventsAbout(runtime, job), "Event").find(({ reason = "" }) =>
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
