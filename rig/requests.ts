// A steady stream of requests through the Gateway, sent from the cluster's network.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { NODE_ADDRESS } from "./container-node.ts";
import { insideCluster } from "./edge.ts";
import { until } from "./shell.ts";

/** `time` is when the request was sent, in milliseconds since the epoch. `status` is 0 when nothing answered. */
export type Answer = { time: number; status: number; body: string };

export type RequestStream = {
  /** It grows as answers arrive. */
  answers: readonly Answer[];
  /** Waits for the requests in flight, and resolves to all the answers in the order of their requests. */
  stop: () => Promise<Answer[]>;
};

/** `rate` is in requests a second. */
export type StreamOptions = { host: string; rate: number; path?: string };

/** What the Gateway answers by itself until it has a route and an endpoint, or before it listens. */
const NOT_ROUTED = [0, 404, 502, 503, 504];

/** Starts the stream, and resolves once the app has answered. Earlier requests are left out. */
export async function streamRequests(folder: string, options: StreamOptions): Promise<RequestStream> {
  const orders = JSON.stringify({ address: NODE_ADDRESS, path: "/", ...options });
  const command = [...insideCluster(folder), process.execPath, join(import.meta.dirname, "send-requests.js"), orders];
  const sender = spawn("nsenter", command, { env: { PATH: process.env.PATH }, stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(sender, "close");
  const answers: Answer[] = [];
  let began = Infinity;
  createInterface({ input: sender.stdout }).on("line", (line) => {
    const answer: Answer = JSON.parse(line);
    // The Gateway's own 500, for a Service that it has not seen yet, has no body.
    if (answers.length === 0 && answer.body && !NOT_ROUTED.includes(answer.status)) began = answer.time;
    if (answer.time >= began) answers.push(answer);
  });
  async function stop(): Promise<Answer[]> {
    sender.stdin.end();
    await closed;
    return answers.toSorted((a, b) => a.time - b.time);
  }
  await until(() => answers.length > 0, { what: `an answer from ${options.host}` }).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return { answers, stop };
}
