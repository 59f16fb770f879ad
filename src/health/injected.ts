// Tasks whose own containers have ended while one that admission injected, such as a mesh's proxy, runs on. Kubernetes
// never finishes such a pod.
import type { Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import { stalled } from "./conditions.ts";
import { containersIn } from "./container.ts";
import { failedRunOf } from "./crashes.ts";
import type { Cause, Health } from "./types.ts";

/** A pod that only injected containers keep running. `failure` is that of its own containers. */
export type HeldPod = { injected: string[]; failure?: Cause };

/** How long an injected container gets to stop. Many tasks tell it to as their last act. */
const STOPPING_TIME = 5000;

const HINT =
  "Have it injected as a native sidecar, which stops with the task, or turn injection off for this task's pods.";

/** `declared` is the manifest, or the Job, that names the pod's own containers. */
export function heldPodOf(pod: Pod, declared: KubeObject): HeldPod | undefined {
  const names = new Set(containersOf(declared).map(({ name }) => name));
  const main = containersIn(pod).filter(({ spec }) => pod.spec?.containers.includes(spec));
  const own = main.filter(({ spec }) => names.has(spec.name));
  const injected = main.filter(({ spec, status }) => !names.has(spec.name) && status.state?.running);
  const hasEnded = own.every(
    ({ status: { state } }) =>
      state?.terminated && (state.terminated.exitCode === 0 || pod.spec?.restartPolicy === "Never"),
  );
  if (own.length === 0 || injected.length === 0 || !hasEnded) return undefined;
  const ended = own.filter(({ status }) => status.state?.terminated?.exitCode !== 0);
  return { injected: injected.map(({ spec }) => spec.name), failure: failedRunOf(pod, ended) };
}

/** The health of a task all of whose running pods are held. `needsMorePods` says that they are not its last. */
export function heldTaskHealth(held: readonly HeldPod[], needsMorePods: boolean): Health {
  const names = [...new Set(held.flatMap(({ injected }) => injected))].join(", ");
  const holding = `the injected container ${names} keeps its pod running`;
  const failure = held.find((pod) => pod.failure)?.failure;
  if (failure) return stalled({ ...failure, message: `${failure.message}, and ${holding}` });
  if (needsMorePods)
    return stalled({ code: "injected-container", message: `${holding}, so its other pods never start`, hint: HINT });
  const cause: Cause = { code: "injected-container", message: `it has completed, but ${holding}`, hint: HINT };
  return {
    state: "waiting",
    detail: `its own containers have completed; waiting for ${names} to stop`,
    fallback: { after: STOPPING_TIME, health: { state: "ready", detail: "completed", cause } },
  };
}
