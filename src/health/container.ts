// Reads from one container's status whether it can come up.
import type { Container, ContainerStateTerminated, ContainerStatus } from "kubernetes-types/core/v1.js";
import type { Pod } from "../model/kinds.ts";
import type { Reference } from "../model/pod-template.ts";
import type { Cause } from "./types.ts";

/**
 * Why a pod is not ready. `doomed` will not come up, `blocked` may heal by itself, and `slow` is left to the deadline.
 */
export type Trouble = { severity: "doomed" | "blocked" | "slow"; cause: Cause };

export type PodContainer = { spec: Container; status: ContainerStatus; mayFinish: boolean };

export function containersIn(pod: Pod): PodContainer[] {
  const pair = (
    specs: Container[] = [],
    statuses: ContainerStatus[] = [],
    mayFinish: (spec: Container) => boolean,
  ): PodContainer[] =>
    specs.flatMap((spec) => {
      const status = statuses.find(({ name }) => name === spec.name);
      return status ? [{ spec, status, mayFinish: mayFinish(spec) }] : [];
    });
  return [
    ...pair(pod.spec?.initContainers, pod.status?.initContainerStatuses, (spec) => spec.restartPolicy !== "Always"),
    ...pair(
      pod.spec?.containers,
      pod.status?.containerStatuses,
      () => (pod.spec?.restartPolicy ?? "Always") !== "Always",
    ),
  ];
}

/** How often the container has crashed or exited when it should not. `restartCount` lags by one while it is down. */
export function crashCountOf({ status: { state, lastState, restartCount }, mayFinish }: PodContainer): number {
  const ended = state?.terminated ?? (state?.waiting ? lastState?.terminated : undefined);
  return restartCount + (ended && !(mayFinish && ended.exitCode === 0) ? 1 : 0);
}

export function terminationText({ exitCode, reason, message }: ContainerStateTerminated): string {
  if (reason === "OOMKilled") return "ran out of memory (OOMKilled)";
  if (reason === "StartError" || reason === "ContainerCannotRun")
    return `could not be started: ${message?.trim() ?? reason}`;
  return `exited with code ${exitCode}${message ? ` (${message.trim().split("\n").at(-1)})` : ""}`;
}

export function terminationHint({ exitCode, reason }: ContainerStateTerminated): string {
  if (reason === "OOMKilled") return "Raise the container's memory limit, or find what uses more memory than before.";
  if (reason === "StartError" || reason === "ContainerCannotRun" || exitCode === 126 || exitCode === 127) {
    return "Check that the command exists in the image and can be executed.";
  }
  if (exitCode === 0) return "This container must keep running. Work that finishes belongs in a Job.";
  return "The log of the run that failed should say why.";
}

const MISSING: readonly { pattern: RegExp; kind: Reference["kind"] }[] = [
  { pattern: /\bsecrets? "(?<name>[^"]+)" not found/i, kind: "Secret" },
  { pattern: /\bconfigmaps? "(?<name>[^"]+)" not found/i, kind: "ConfigMap" },
  { pattern: /couldn't find key (?<key>\S+) in Secret [^/]+\/(?<name>\S+)/, kind: "Secret" },
  { pattern: /couldn't find key (?<key>\S+) in ConfigMap [^/]+\/(?<name>\S+)/, kind: "ConfigMap" },
  { pattern: /\bpersistentvolumeclaim "(?<name>[^"]+)" not found/, kind: "PersistentVolumeClaim" },
  { pattern: /\bserviceaccount "(?<name>[^"]+)" not found/, kind: "ServiceAccount" },
  { pattern: /no PriorityClass with name (?<name>\S+) was found/, kind: "PriorityClass" },
];

export function missingCause(missing: Reference): Cause {
  const { kind, name, key } = missing;
  return {
    code: "missing-reference",
    message: key ? `${kind} "${name}" has no key "${key}"` : `${kind} "${name}" does not exist`,
    hint: `Add ${key ? "the key" : "it to the manifests or create it first"}, or correct the reference.`,
    missing,
  };
}

/** Reads what is missing out of a message from the kubelet, the scheduler or admission. */
export function missingIn(message: string): Cause | undefined {
  for (const { pattern, kind } of MISSING) {
    const { name, key } = pattern.exec(message)?.groups ?? {};
    if (name) return missingCause({ kind, name, key });
  }
  return undefined;
}

/** Why the node cannot create a container whose image it has. */
export function creationTrouble({ spec, status }: PodContainer): Trouble | undefined {
  const { reason, message = "" } = status.state?.waiting ?? {};
  if (reason !== "CreateContainerConfigError" && reason !== "CreateContainerError") return undefined;
  if (/runAsNonRoot|breaks non-root policy/.test(message)) {
    const cause: Cause = {
      code: "runs-as-root",
      message: `container ${spec.name}: ${message.replace(/ \(pod: .*/, "")}`,
      hint: "Set a numeric, non-zero securityContext.runAsUser, or build the image with one.",
    };
    return { severity: "doomed", cause };
  }
  const missing = missingIn(message);
  if (missing) return { severity: "blocked", cause: missing };
  return {
    severity: "slow",
    cause: { code: "container-not-created", message: `container ${spec.name} cannot be created: ${message}` },
  };
}
