// Metrics in the DogStatsD format, one to a datagram.
import { createSocket } from "node:dgram";
import { setTimeout as sleep } from "node:timers/promises";
import type { KraneLog } from "./log.ts";

export type Tags = Readonly<Record<string, string>>;

export type Metric =
  | { type: "d" | "g" | "c"; name: string; value: number; tags: Tags }
  | { type: "event"; title: string; text: string; alert: "success" | "error"; tags: Tags };

export type Sink = { send: (metric: Metric) => void; close: () => Promise<void> };

const PREFIX = "Krane.";
/** How long to wait for metrics to be sent. A name that does not resolve must not hold up the exit. */
const FLUSH_LIMIT = 2000;

export function datagramOf(metric: Metric): string {
  const tags = Object.entries(metric.tags).map(([key, value]) => `${key}:${value}`.replaceAll(/[|,\p{Cc}]/gu, "_"));
  const suffix = tags.length > 0 ? `|#${tags.join(",")}` : "";
  if (metric.type !== "event") return `${PREFIX}${metric.name}:${metric.value}|${metric.type}${suffix}`;
  const [title, text] = [PREFIX + metric.title, metric.text.replaceAll(/\p{Cc}/gu, " ")];
  return `_e{${Buffer.byteLength(title)},${Buffer.byteLength(text)}}:${title}|${text}|t:${metric.alert}${suffix}`;
}

/**
 * Opens the metrics' destination, or returns undefined when there is none. Its errors never change how a command ends.
 */
export function openSink(
  { STATSD_ADDR: address, STATSD_ENV: mode }: NodeJS.ProcessEnv,
  log: KraneLog,
): Sink | undefined {
  if (mode === "development")
    return { send: (metric) => log("info", `[StatsD] ${datagramOf(metric)}`), close: async () => {} };
  if (!address) return undefined;
  const [, six, host = six, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(address) ?? [];
  if (!host || Number(port) < 1 || Number(port) > 65_535) {
    log("warn", `STATSD_ADDR is ${JSON.stringify(address)}, which is not host:port, so no metrics are sent`);
    return undefined;
  }
  const socket = createSocket(six ? "udp6" : "udp4").unref();
  let failure: Error | undefined;
  socket.on("error", (error) => (failure ??= error));
  // The socket is connected, so that the name is resolved only once.
  let queue = new Promise<unknown>((resolve) =>
    socket.once("error", resolve).once("connect", resolve).connect(Number(port), host),
  );
  return {
    send(metric) {
      queue = queue.then(() => failure ?? new Promise((sent) => socket.send(datagramOf(metric), sent)));
    },
    async close() {
      await Promise.race([queue, sleep(FLUSH_LIMIT)]);
      if (failure) log("warn", `Metrics could not be sent to ${address}: ${failure.message}`);
      socket.close();
    },
  };
}
