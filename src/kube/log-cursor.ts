// The position reached in a log: a second, and the number of lines seen from that second on. The server can only resume
// from a whole second, and many lines may share a timestamp.

export type LogCursor = {
  /** Starts another reading, and gives the `sinceTime` to ask for. */
  rewind: () => string | undefined;
  /** The text of a timestamped line, or undefined when it has been seen. */
  advance: (line: string) => string | undefined;
};

/** How far before the newest line to resume. Stdout and stderr are stamped apart, and can be stored out of order. */
const OVERLAP_SECONDS = 2;
const STAMP = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d) ?/;

export function logCursor(): LogCursor {
  const seenBySecond = new Map<number, number>();
  let newest = { second: -Infinity, fraction: 0 };
  let since = -Infinity;
  let toSkip = 0;

  function rewind(): string | undefined {
    since = newest.second - OVERLAP_SECONDS;
    toSkip = 0;
    for (const [second, count] of seenBySecond) if (second >= since) toSkip += count;
    return toSkip > 0 ? new Date(since * 1000).toISOString().replace(".000", "") : undefined;
  }

  function advance(line: string): string | undefined {
    const [stamp, time, decimals = "0", zone] = STAMP.exec(line) ?? [];
    // A line with no timestamp is dropped, because it is the kubelet's own remark and not the container's.
    if (!stamp) return undefined;
    const [second, fraction] = [Date.parse(`${time}${zone}`) / 1000, Number(decimals)];
    if (second < since && toSkip > 0) return undefined;
    if (second > newest.second || (second === newest.second && fraction > newest.fraction)) {
      // This line is certainly new. If some were still to be skipped, the log has been rotated and they are gone.
      if (toSkip > 0) seenBySecond.clear();
      toSkip = 0;
      newest = { second, fraction };
      for (const old of seenBySecond.keys()) if (old < second - OVERLAP_SECONDS) seenBySecond.delete(old);
    }
    if (toSkip > 0) {
      toSkip--;
      return undefined;
    }
    seenBySecond.set(second, (seenBySecond.get(second) ?? 0) + 1);
    return line.slice(stamp.length);
  }

  return { rewind, advance };
}
