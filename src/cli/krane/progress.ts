// Prints events as the phases and lines of krane's log.
import type { Milestone } from "../../compat/krane/options.ts";
import { PREDEPLOY } from "../../compat/krane/order.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { nameOf } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import { formatDuration } from "../../util/duration.ts";
import { listed, styled, withoutColors } from "../print/text.ts";
import { placeText } from "../print/words.ts";
import type { CommandName } from "./commands.ts";
import { heading, type KraneLog } from "./log.ts";

export type KraneEvent = TiderunEvent | Milestone;

export type KraneProgress = {
  show: (event: KraneEvent) => void;
  /** The objects whose logs have been shown as they ran. */
  streamed: ReadonlySet<string>;
  stop: () => void;
};

/** How often to print a line while waiting. CI systems end a job that stays silent. */
const HEARTBEAT = 30_000;

const PHASES: Readonly<Record<string, string>> = {
  [PREDEPLOY]: "Predeploying priority resources",
  restart: "Restarting workloads",
  run: "Running the pod",
};
const MAIN_PHASE = "Deploying all resources";
const ROLLBACK_PHASE = "Going back to what was there before";

function warningText({ object, source, message, hint }: Problem): string {
  const location = object ?? source;
  return `${location ? `${location}: ` : ""}${message}${hint ? `\n  ${hint}` : ""}`;
}

export function startKraneProgress(log: KraneLog, command: CommandName): KraneProgress {
  const phases: string[] = [];
  const streamed = new Set<string>();
  const waiting = new Map<string, string>();
  const heartbeat = setInterval(() => {
    log("info", `Still waiting for ${listed([...waiting.keys()], 5) || "the cluster"}`);
  }, HEARTBEAT).unref();

  function enter(title: string): void {
    if (phases.includes(title) || phases.includes(ROLLBACK_PHASE)) return;
    phases.push(title);
    log("info", ...heading(styled("cyan", `Phase ${phases.length}: ${title}`)));
  }

  function show(event: KraneEvent): void {
    switch (event.type) {
      case "started":
        return log("info", `Using ${command === "global-deploy" ? `context ${event.context}` : placeText(event)}`);
      case "preparing":
        return event.step === "initial_status" ? enter("Checking initial resource statuses") : undefined;
      case "stage":
        return enter(PHASES[event.name] ?? MAIN_PHASE);
      case "rolling-back":
        return enter(ROLLBACK_PHASE);
      case "planned":
        return log("info", `${event.writes} to change, ${event.unchanged} unchanged`);
      case "lock-waiting":
        return log("warn", `Waiting for another deploy to end: ${event.holder}`);
      case "applied":
        return log("info", `${nameOf(event.object)} ${event.action}${event.detail ? `: ${event.detail}` : ""}`);
      case "health": {
        const name = nameOf(event.object);
        const isNews = event.state !== "waiting" || waiting.get(name) !== event.detail;
        if (event.state === "waiting") waiting.set(name, event.detail);
        else waiting.delete(name);
        const verb = { ready: " is ready", unverified: " is not verified", waiting: "", failed: " did not pass" }[
          event.state
        ];
        return isNews ? log(event.state === "failed" ? "error" : "info", `${name}${verb}: ${event.detail}`) : undefined;
      }
      case "log": {
        streamed.add(nameOf(event.object));
        const isTask = command === "run" && event.container === "task-runner";
        const origin = `${command === "run" ? "" : `[${nameOf(event.object)}]`}[${event.container}] `;
        return log("info", [styled("dim", isTask ? "" : origin), withoutColors(event.line)]);
      }
      case "observing":
        return log("info", `Watching for ${formatDuration(event.duration)}`);
      case "note":
        return log("info", event.message);
      case "warning":
        return log("warn", warningText(event.warning));
      case "request":
        return log("debug", `${event.method} ${event.path} ${event.status ?? "no answer"} ${event.milliseconds}ms`);
      default:
        return undefined;
    }
  }

  enter(`Initializing ${command}`);
  return { show, streamed, stop: () => clearInterval(heartbeat) };
}
