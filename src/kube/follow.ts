// Keeps a view of a collection current: list, watch, resume, and list again when the server cannot resume.
import { setTimeout as sleep } from "node:timers/promises";
import { fieldsAt, textAt } from "../util/data.ts";
import { withSignals } from "./abort.ts";
import { hasCode } from "./api-error.ts";
import type { Client } from "./client.ts";
import { splitLines } from "./lines.ts";
import { ConnectionError, type Reply, IDLE_LIMIT } from "./connection.ts";
import { collectionPath, withQuery } from "./paths.ts";
import { acceptMetadata, asObject, list } from "./reads.ts";
import { parseObject } from "./reply.ts";
import { backoff } from "./retry.ts";
import type { Collection, FollowHandlers } from "./types.ts";

type WatchEnd = "ended" | "cut" | "expired" | "behind";

const WATCH_SECONDS = 300;
/** The length of a watch without PINGs. It is short, because its timely end is the only sign of life. */
const UNPINGED_WATCH_SECONDS = 10;
/** Watches that end sooner than this with no events are reopened with a back-off. */
const SHORT_LIVED = 500;
/** After a gap longer than this, the collection is listed again. A resumed watch gives no sign of having caught up. */
const LONG_GAP = 5000;

export async function follow(
  client: Client,
  collection: Collection,
  handlers: FollowHandlers,
  signal: AbortSignal,
): Promise<void> {
  try {
    await withSignals([signal, client.closed], (either) => keepCurrent(client, collection, handlers, either));
  } catch (error) {
    if (!signal.aborted && !client.closed.aborted) throw error;
  }
}

async function keepCurrent(
  client: Client,
  collection: Collection,
  { onList, onChange, onContact }: FollowHandlers,
  signal: AbortSignal,
): Promise<never> {
  const { type, labelSelector, fieldSelector, metadataOnly } = collection;
  let resourceVersion = "";
  let current = false;
  let heardAt = 0;
  let lastEnding: WatchEnd | undefined;

  function setCurrent(value: boolean): void {
    if (current === value) return;
    current = value;
    onContact?.(value);
  }

  async function relist(cached: boolean | undefined): Promise<void> {
    const listing = await list(client, { ...collection, cached }, signal);
    signal.throwIfAborted();
    resourceVersion = listing.resourceVersion;
    onList(listing.items);
    heardAt = performance.now();
  }

  async function readEvents({ body, cancel }: Reply): Promise<WatchEnd> {
    // A long gap forces a new list, but never twice in a row. A server that is slow to open watches would never be
    // watched.
    if (!current && lastEnding !== "behind" && performance.now() - heardAt > LONG_GAP) {
      cancel();
      return "behind";
    }
    heardAt = performance.now();
    setCurrent(true);
    const lines = splitLines();
    try {
      for await (const chunk of body) {
        heardAt = performance.now();
        for (const line of lines.push(chunk).filter(Boolean)) {
          signal.throwIfAborted();
          const event = parseObject(line);
          // Any ERROR event leads to a new list. It is mostly a 410, and a list gets past the others too.
          if (event.type === "ERROR") return "expired";
          const object = fieldsAt(event, "object");
          resourceVersion = textAt(object, "metadata", "resourceVersion") ?? resourceVersion;
          if (event.type !== "BOOKMARK") onChange(asObject(type, object), event.type === "DELETED");
        }
      }
    } catch (error) {
      if (error instanceof ConnectionError) return "cut";
      throw error;
    }
    if (lines.rest().length > 0) return "cut";
    heardAt = performance.now();
    return "ended";
  }

  async function watch(): Promise<WatchEnd> {
    const timeoutSeconds = client.hasPings() ? WATCH_SECONDS : UNPINGED_WATCH_SECONDS;
    const query = { labelSelector, fieldSelector, resourceVersion, allowWatchBookmarks: true, timeoutSeconds };
    const call = {
      path: withQuery(collectionPath(collection), { watch: true, ...query }),
      accept: metadataOnly ? acceptMetadata("PartialObjectMetadata") : undefined,
      idleTimeout: IDLE_LIMIT + (timeoutSeconds - UNPINGED_WATCH_SECONDS) * 1000,
      onRetry: () => setCurrent(false),
      signal,
    };
    const slowToOpen = setTimeout(() => setCurrent(false), LONG_GAP);
    try {
      return await client.call({ ...call, queue: "none", stream: true }, (reply) => {
        clearTimeout(slowToOpen);
        return readEvents(reply);
      });
    } catch (error) {
      signal.throwIfAborted();
      setCurrent(false);
      if (hasCode(error, 410)) return "expired";
      throw error;
    } finally {
      clearTimeout(slowToOpen);
    }
  }

  await relist(collection.cached);
  setCurrent(true);
  for (let emptyWatches = 0; ;) {
    const [started, from] = [performance.now(), resourceVersion];
    const ending = (lastEnding = await watch());
    signal.throwIfAborted();
    emptyWatches = resourceVersion === from && performance.now() - started < SHORT_LIVED ? emptyWatches + 1 : 0;
    const pause = emptyWatches > 3;
    if (ending !== "ended" || pause) setCurrent(false);
    if (pause) await sleep(backoff(emptyWatches - 3), undefined, { signal });
    if (ending === "expired" || ending === "behind") await relist(false);
  }
}
