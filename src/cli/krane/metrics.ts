// Turns events into krane's StatsD metrics.
import { PREDEPLOY } from "../../compat/krane/order.ts";
import { keyOf, nameOf } from "../../model/object.ts";
import type { Result } from "../../model/result.ts";
import type { CommandName } from "./commands.ts";
import type { KraneEvent } from "./progress.ts";
import type { Metric, Tags } from "./statsd.ts";
import { isTimeout, type KraneStatus, statusOf } from "./summary.ts";

const EVENT_TITLES: Record<KraneStatus, string> = { success: "succeeded", timeout: "timed out", failure: "failed" };
const MAIN = "normal_resources";

/** Whether a request counts as an error. A deploy expects 404 and 409, and a watch that we close has no status. */
function isFailure({ status, path }: Extract<KraneEvent, { type: "request" }>): boolean {
  return status === undefined ? !path.includes("watch=") : status >= 400 && status !== 404 && status !== 409;
}

/**
 * Returns a listener that turns events into metrics. The last event must be `finished`. `baseTags` go on every metric.
 */
export function measure(
  command: CommandName,
  baseTags: Tags,
  send: (metric: Metric) => void,
  clock = (): number => performance.now(),
): (event: KraneEvent) => void {
  const isDeploy = command === "deploy" || command === "global-deploy";
  const begun = clock();
  const [appliedAt, settledAt] = [new Map<string, number>(), new Map<string, number>()];
  let common = baseTags;
  let step: { name: string; since: number } | undefined;
  let lastApply: number | undefined;
  let isRollingBack = false;

  function duration(name: string, from: number, to: number, tags: Tags = {}): void {
    const value = Math.round(Math.max(0, to - from) / 100) / 10;
    send({ type: "d", name: `${name}.duration`, value, tags: { ...common, ...tags } });
  }

  function enter(name: string | undefined, tags?: Tags): void {
    if (!isDeploy || step?.name === name) return;
    if (step) duration(step.name, step.since, clock(), tags);
    if (step?.name === MAIN) duration("apply_all", step.since, lastApply ?? step.since);
    step = name === undefined ? undefined : { name, since: clock() };
  }

  function finish(result: Result): void {
    const status = statusOf(result);
    enter(undefined, status === "success" ? {} : { error: "true" });
    // krane's `sync` times its polls. There are none here, so it times the wait after the last write.
    if (lastApply !== undefined) duration("sync", lastApply, clock());
    for (const resource of result.resources.filter(({ state }) => state && state !== "waiting")) {
      const problem = result.problems.find(({ object }) => object === nameOf(resource));
      const own = resource.state === "failed" ? (problem && isTimeout(problem) ? "timeout" : "failure") : "success";
      const to = settledAt.get(keyOf(resource)) ?? 0;
      duration("resource", appliedAt.get(keyOf(resource)) ?? to, to, { type: resource.kind, status: own });
    }
    if (!isDeploy) return duration(command === "run" ? "task_runner" : "restart", begun, clock(), { status });
    const tags = { status: status === "failure" ? "failed" : status };
    duration("all_resources", begun, clock(), tags);
    send({
      type: "event",
      title: `Kubernetes deploy ${EVENT_TITLES[status]}`,
      text: `The deploy to ${Object.values(baseTags).join(" in ")} ${EVENT_TITLES[status]}`,
      alert: status === "success" ? "success" : "error",
      tags: { ...common, ...tags },
    });
  }

  return (event) => {
    if (event.type === "finished") finish(event.result);
    else if (event.type === "request" && isFailure(event))
      send({ type: "c", name: "kubectl.error", value: 1, tags: common });
    else if (event.type === "rolling-back") isRollingBack = true;
    else if (isRollingBack) return;
    else if (event.type === "namespace") common = { ...event.labels, ...baseTags };
    else if (event.type === "preparing") enter(event.step);
    else if (event.type === "stage") enter(event.name === PREDEPLOY ? "priority_resources" : MAIN);
    else if (event.type === "counted")
      send({ type: "g", name: `${event.what}.count`, value: event.count, tags: common });
    else if (event.type === "health" && event.state !== "waiting") settledAt.set(keyOf(event.object), clock());
    else if (event.type === "applied" && event.action !== "pruned" && event.action !== "kept")
      appliedAt.set(keyOf(event.object), (lastApply = clock()));
  };
}
