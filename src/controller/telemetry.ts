// The controller's log entries and metrics, and the server for /metrics and /healthz.
import { once } from "node:events";
import { createServer } from "node:http";
import { badOption } from "../commands/validate.ts";
import { Refusal } from "../model/problem.ts";
import { type Reason, REASONS } from "./notices.ts";

type Details = Record<string, string | number | undefined>;
export type LogEntry = Details & { time: string; level: "info" | "warn" | "error"; message: string };
export type Log = (level: LogEntry["level"], message: string, details?: Details) => void;

export type Metrics = {
  isLeader: boolean;
  /** Why the controller can neither lead nor stand by. While it is set, /healthz answers 503. */
  unhealthyReason?: string;
  workloads: number;
  rollouts: number;
  errors: number;
  events: Map<Reason, number>;
};

function metricsText({ isLeader, workloads, rollouts, errors, events }: Metrics): string {
  const family = (name: string, help: string, samples: Record<string, number>): string[] => [
    `# HELP tiderun_controller_${name} ${help}`,
    `# TYPE tiderun_controller_${name} ${name.endsWith("_total") ? "counter" : "gauge"}`,
    ...Object.entries(samples).map(([labels, value]) => `tiderun_controller_${name}${labels} ${value}`),
  ];
  const byReason = Object.fromEntries(REASONS.map((reason) => [`{reason="${reason}"}`, events.get(reason) ?? 0]));
  return [
    ...family("leader", "Whether this process is the leader.", { "": Number(isLeader) }),
    ...family("workloads", "Annotated workloads that it looks after.", { "": workloads }),
    ...family("rollouts", "Rollouts whose pods it is watching.", { "": rollouts }),
    ...family("events_total", "Events that it has written.", byReason),
    ...family("errors_total", "Errors after which it tried again.", { "": errors }),
    ...family("resident_memory_bytes", "The memory of this process.", { "": process.memoryUsage.rss() }),
    "",
  ].join("\n");
}

/** Serves /healthz and /metrics. Resolves to a function that stops the server. */
export async function serve(listen: string, metrics: Metrics, log: Log): Promise<() => void> {
  const [, host, port] = /^\[?([^[\]]*?)\]?:(\d{1,5})$/.exec(listen) ?? [];
  if (!port || Number(port) > 65_535) throw badOption("--listen", listen, "HOST:PORT, or :PORT for every address");
  const server = createServer(({ url = "" }, response) => {
    const [path] = url.split("?");
    const reply = (status: number, body: string, type = "text/plain"): void =>
      void response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
    if (path === "/metrics") reply(200, metricsText(metrics), "text/plain; version=0.0.4");
    else if (path === "/healthz") reply(metrics.unhealthyReason ? 503 : 200, `${metrics.unhealthyReason ?? "ok"}\n`);
    else reply(404, "There are /healthz and /metrics.\n");
  });
  try {
    await once(server.listen(Number(port), host || undefined), "listening");
  } catch (error) {
    const message = `cannot listen on ${listen}: ${messageOf(error)}`;
    throw new Refusal({ code: "usage", message, hint: "Give another address with --listen." });
  }
  const bound = server.address();
  log(
    "info",
    "serving /healthz and /metrics",
    typeof bound === "object" ? { host: bound?.address, port: bound?.port } : {},
  );
  return () => server.close().closeAllConnections();
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
