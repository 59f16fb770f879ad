// The kind of check that sends requests of its own to each new pod, through the API server.
import { type Answer, createAnswerRule } from "../analysis/answers.ts";
import { withTimeLimit } from "../kube/abort.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { HttpCheck } from "../model/judging.ts";
import type { KubeObject } from "../model/object.ts";
import { itemsAt, numberAt } from "../util/data.ts";
import { reasonFor } from "./prometheus.ts";
import type { CheckSubject, RunningCheck } from "./types.ts";

/** More pods than this take turns, so that a large workload does not flood the API server. */
const PODS_IN_A_LOOK = 20;

/** The number of the port to ask. The API server's proxy does not look up a pod's named ports. */
export function portIn(pod: KubeObject, wanted: number | string | undefined): number | undefined {
  if (wanted !== undefined && /^\d+$/.test(String(wanted))) return Number(wanted);
  const containers = [...itemsAt(pod, "spec", "containers"), ...itemsAt(pod, "spec", "initContainers")];
  const ports = containers.flatMap((container) => itemsAt(container, "ports"));
  const port = ports.find(
    ({ name, protocol = "TCP" }) => protocol === "TCP" && (wanted === undefined || name === wanted),
  );
  return numberAt(port, "containerPort");
}

export function httpCheck(
  runtime: Runtime,
  { http }: HttpCheck,
  subject: CheckSubject,
  timeLimit: number,
): RunningCheck {
  const { path = "/", scheme } = http;
  const rule = createAnswerRule(`GET ${path}`, http.status);
  const lastAsked = new Map<string, number>();
  let looks = 0;

  async function ask(object: KubeObject): Promise<Answer> {
    const { name, namespace = subject.candidate().namespace } = object.metadata;
    lastAsked.set(name, looks);
    const port = portIn(object, http.port);
    if (port === undefined) {
      const unanswered = http.port
        ? `it has no port named ${http.port}`
        : "it declares no port, and the check names none";
      return { pod: name, unanswered };
    }
    try {
      const reply = await withTimeLimit(runtime, timeLimit, (signal) =>
        runtime.cluster.proxy({ kind: "Pod", namespace, name, port, scheme, path, signal }),
      );
      return reply.from === "target" ? { pod: name, status: reply.status } : { pod: name, unanswered: reply.message };
    } catch (error) {
      runtime.signal.throwIfAborted();
      return { pod: name, unanswered: reasonFor(error, timeLimit) };
    }
  }

  return {
    beginStep: rule.beginStep,
    async look() {
      looks++;
      const pods = subject.pods();
      const turnOf = ({ metadata }: KubeObject): number => lastAsked.get(metadata.name) ?? 0;
      const asked = pods.toSorted((a, b) => turnOf(a) - turnOf(b)).slice(0, PODS_IN_A_LOOK);
      const names = pods.map(({ metadata }) => metadata.name);
      rule.record(names, await Promise.all(asked.map(ask)));
      return rule.judgement();
    },
  };
}
