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
export function endsOf({ status: { state, lastState, restartCount }, mayFinish }: PodContainer): number {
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

// Matches a denied pull. It is tested first, because Docker Hub also says "denied" for a repository that does not
// exist.
const DENIED =
  /(?<![\w/-])(denied|unauthorized)(?![\w/-])|authentication required|authorization failed|no basic auth|\b40[13] (unauthorized|forbidden)|insufficient_scope/i;
const NOT_FOUND =
  /: not found|code = NotFound|manifest unknown|name unknown|manifest for \S+ not found|no match(ing manifest)? for/i;

/** Classifies a failed pull. `pullMessage` is the last full error, which the status drops while it backs off. */
function pullTrouble(image: string, pullMessage: string): Trouble {
  const message = `image ${image} cannot be pulled: ${pullMessage}`;
  if (DENIED.test(pullMessage)) {
    const hint = "Check the image's name, and the pod's or its account's imagePullSecrets.";
    return { severity: "blocked", cause: { code: "image-pull-denied", message, hint } };
  }
  if (NOT_FOUND.test(pullMessage)) {
    const hint = "Check the tag, and that the image was pushed, for this platform, before the deploy.";
    return {
      severity: "doomed",
      cause: { code: "image-not-found", message: `image ${image} was not found in its registry`, hint },
    };
  }
  return {
    severity: "slow",
    cause: { code: "image-pull-failing", message, hint: "Check that the nodes can reach the registry." },
  };
}

/** Why a container that is waiting does not start. */
export function startTrouble({ spec, status }: PodContainer, eventMessages: () => string[]): Trouble | undefined {
  const { reason, message = "" } = status.state?.waiting ?? {};
  const image = JSON.stringify(spec.image ?? "");
  const doomed = (cause: Cause): Trouble => ({ severity: "doomed", cause });
  switch (reason) {
    case "InvalidImageName":
      return doomed({
        code: "invalid-image",
        message: `invalid image name ${image}`,
        hint: "Look for an empty tag, capital letters or a variable that was not filled in.",
      });
    case "ErrImageNeverPull":
      return doomed({
        code: "image-never-pull",
        message: `image ${image} is not on the node, and imagePullPolicy is Never`,
        hint: "Load the image onto the nodes, or change the pull policy.",
      });
    case "ErrImagePull":
      return pullTrouble(image, message);
    case "ImagePullBackOff":
    case "RegistryUnavailable":
      return pullTrouble(
        image,
        eventMessages().findLast((text) => text.startsWith(`Failed to pull image ${image}`)) ?? message,
      );
    case "CreateContainerConfigError":
    case "CreateContainerError": {
      if (/runAsNonRoot|breaks non-root policy/.test(message)) {
        return doomed({
          code: "runs-as-root",
          message: `container ${spec.name}: ${message.replace(/ \(pod: .*/, "")}`,
          hint: "Set a numeric, non-zero securityContext.runAsUser, or build the image with one.",
        });
      }
      const missing = missingIn(message);
      if (missing) return { severity: "blocked", cause: missing };
      return {
        severity: "slow",
        cause: { code: "container-not-created", message: `container ${spec.name} cannot be created: ${message}` },
      };
    }
    default:
      return undefined;
  }
}
