import { setTimeout as sleep } from "node:timers/promises";
import { TYPES } from "../model/resource-type.ts";
import { at, itemsAt, numberAt } from "../util/data.ts";
import { withSignals } from "./abort.ts";
import { hasCode } from "./api-error.ts";
import type { Call, Client } from "./client.ts";
import { cutLine, splitLines } from "./lines.ts";
import { ConnectionError, IDLE_LIMIT } from "./connection.ts";
import { logCursor } from "./log-cursor.ts";
import { objectPath, withQuery } from "./paths.ts";
import { get } from "./reads.ts";
import { backoff, GATEWAY_CODES } from "./retry.ts";
import type { Address, LogOptions } from "./types.ts";

/** One run of a container. */
type ContainerRun = { podUid?: string; restarts: number; running: boolean };

export const MAX_TAIL_LINE = 16 * 1024;
/** The longest line of a followed log. It is large because a task may print its whole result as one line of JSON. */
export const MAX_FOLLOWED_LINE = 2 ** 20;
const ROOM_FOR_TIMESTAMP = 64;
const MAX_TAIL_BYTES = 16 * 2 ** 20;
/** A quiet log is opened again after this long, in case something on the way has dropped it. */
const QUIET_LOG = 300_000;

function podOf({ namespace, pod }: LogOptions): Address {
  return { type: TYPES.Pod, namespace, name: pod };
}

function logCall(options: LogOptions, query: Parameters<typeof withQuery>[1]): Call {
  const path = withQuery(objectPath(podOf(options), "log"), { container: options.container, ...query });
  return { path, accept: "*/*", bestEffort: true, signal: options.signal };
}

export function tailLog(
  client: Client,
  options: LogOptions & { lines: number; previous?: boolean },
): Promise<string[]> {
  const call = logCall(options, { tailLines: options.lines, previous: options.previous, limitBytes: MAX_TAIL_BYTES });
  const lastOf = (lines: string[]): string[] => lines.slice(Math.max(0, lines.length - options.lines));
  return client.call(call, async ({ body }) => {
    const splitter = splitLines(MAX_TAIL_LINE);
    let tail: string[] = [];
    for await (const chunk of body) tail = lastOf(tail.concat(splitter.push(chunk)));
    return lastOf(tail.concat(splitter.rest()));
  });
}

export function followLog(client: Client, options: LogOptions, onLine: (line: string) => void): Promise<void> {
  return withSignals([options.signal, client.closed], (signal) => followRun(client, { ...options, signal }, onLine));
}

async function followRun(client: Client, options: LogOptions, onLine: (line: string) => void): Promise<void> {
  const cursor = logCursor();
  let idleReadings = 0;

  function passOn(lines: readonly string[]): void {
    for (const line of lines) {
      options.signal?.throwIfAborted();
      const text = cursor.advance(line);
      if (text === undefined) continue;
      idleReadings = 0;
      onLine(cutLine(text, MAX_FOLLOWED_LINE));
    }
  }

  /** Reads on from the cursor. Resolves to the unfinished last line, or to undefined when the reply was cut. */
  function read(query: { follow?: boolean; previous?: boolean }): Promise<string[] | undefined> {
    const call = logCall(options, { ...query, timestamps: true, sinceTime: cursor.rewind() });
    const idleTimeout = client.hasPings() ? QUIET_LOG : IDLE_LIMIT;
    return client.call({ ...call, queue: "none", stream: true, idleTimeout }, async ({ body }) => {
      const splitter = splitLines(MAX_FOLLOWED_LINE + ROOM_FOR_TIMESTAMP);
      try {
        for await (const chunk of body) passOn(splitter.push(chunk));
        return splitter.rest();
      } catch (error) {
        if (error instanceof ConnectionError) return undefined;
        throw error;
      }
    });
  }

  const followed = await currentRun(client, options);
  let unfinished: string[] | undefined;
  let serverErrors = 0;
  // A stream also ends when the kubelet or a proxy restarts, so only the pod's status says that the run is over.
  for (let run = followed, first = true; run && run.podUid === followed?.podUid; first = false) {
    const runsSince = run.restarts - (followed?.restarts ?? 0);
    if (runsSince > 1) break;
    const over = runsSince === 1 || !run.running;
    try {
      unfinished = await read(over ? { previous: runsSince === 1 } : { follow: true });
      serverErrors = 0;
    } catch (error) {
      // The pod, or the container with its log, has been removed.
      if (hasCode(error, 404) || (hasCode(error, 400) && !first)) break;
      // A few server errors are retried. If the API server is down, and not the node, reading the pod below waits for
      // it.
      if (!hasCode(error, 500, ...GATEWAY_CODES) || ++serverErrors > 2) throw error;
      unfinished = undefined;
    }
    if (over && unfinished) break;
    if (idleReadings++ > 0) await sleep(backoff(idleReadings), undefined, { signal: options.signal });
    run = await currentRun(client, options);
  }
  passOn(unfinished ?? []);
}

async function currentRun(client: Client, options: LogOptions): Promise<ContainerRun | undefined> {
  const pod = await get(client, podOf(options), options);
  if (!pod) return undefined;
  const status = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"]
    .flatMap((list) => itemsAt(pod, "status", list))
    .find(({ name }) => name === options.container);
  return {
    podUid: pod.metadata.uid,
    restarts: numberAt(status, "restartCount") ?? 0,
    running: at(status, "state", "running") !== undefined,
  };
}
