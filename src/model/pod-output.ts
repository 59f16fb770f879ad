// What a pod's own programs have written into its status and events. It may quote the pod's Secrets.
import type { ContainerState, ContainerStatus } from "kubernetes-types/core/v1.js";
import { type ClusterEvent, isKind, type Pod } from "./kinds.ts";
import type { KubeObject } from "./object.ts";
import { referencesOf } from "./pod-template.ts";
import { MASK } from "./redact.ts";

/** The names of the Secrets that an object's containers can read. */
export function secretNamesOf(object: KubeObject): string[] {
  const read = referencesOf(object).filter(({ kind, pull }) => kind === "Secret" && !pull);
  return [...new Set(read.map(({ name }) => name))];
}

/** The ConfigMap that Kubernetes mounts in every pod. */
const ROOT_CA = "kube-root-ca.crt";

/** The names of the ConfigMaps that an object's containers were given. */
export function configMapNamesOf(object: KubeObject): string[] {
  return [
    ...new Set(
      referencesOf(object).flatMap(({ kind, name }) => (kind === "ConfigMap" && name !== ROOT_CA ? name : [])),
    ),
  ];
}

/** Whether an object's containers were given a Secret, or a ConfigMap, which may hold what SOPS had encrypted. */
export function mayReadSecrets(object: KubeObject): boolean {
  return secretNamesOf(object).length + configMapNamesOf(object).length > 0;
}

/** The reasons for waiting whose message quotes a hook's output, or a command with its variables filled in. */
const QUOTING_STATE = /^(PostStartHookError|RunContainerError)$/;
const QUOTING_EVENT = /^(Unhealthy|ProbeWarning|FailedPostStartHook|FailedPreStopHook)$/;

function stateWithoutOutput(state: ContainerState | undefined): ContainerState | undefined {
  const { terminated, waiting } = state ?? {};
  if (terminated?.message) return { terminated: { ...terminated, message: MASK } };
  return QUOTING_STATE.test(waiting?.reason ?? "") ? { waiting: { ...waiting, message: MASK } } : state;
}

export function containerStatusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

/** The object, with a mask in the place of its containers' messages. One that has none is returned itself. */
export function withoutOutput<T extends KubeObject>(object: T): T {
  if (!isKind(object, "Pod")) return object;
  const states = containerStatusesOf(object).flatMap(({ state, lastState }) => [state, lastState]);
  if (states.every((state) => stateWithoutOutput(state) === state)) return object;
  const masked = (statuses: ContainerStatus[] | undefined): ContainerStatus[] | undefined =>
    statuses?.map((one) => ({
      ...one,
      state: stateWithoutOutput(one.state),
      lastState: stateWithoutOutput(one.lastState),
    }));
  const { initContainerStatuses, containerStatuses } = object.status ?? {};
  const statuses = {
    initContainerStatuses: masked(initContainerStatuses),
    containerStatuses: masked(containerStatuses),
  };
  return { ...object, status: { ...object.status, ...statuses } };
}

/** The same for an event about a pod. The kubelet's own words, before the first colon, stay. */
export function eventWithoutOutput(event: ClusterEvent): ClusterEvent {
  const { reason = "", message = "" } = event;
  const colon = message.indexOf(": ");
  const quotes = QUOTING_EVENT.test(reason) || (reason === "Failed" && message.includes("OCI runtime"));
  return quotes && colon >= 0 ? { ...event, message: `${message.slice(0, colon)}: ${MASK}` } : event;
}

/** The pods whose programs have written something into their status, or into one of these events. */
export function podsWithOutput(objects: readonly KubeObject[]): KubeObject[] {
  const quoted = new Set(
    objects.flatMap((one) => (isKind(one, "Event") && eventWithoutOutput(one) !== one ? [one.involvedObject.uid] : [])),
  );
  return objects.filter((one) => isKind(one, "Pod") && (quoted.has(one.metadata.uid) || withoutOutput(one) !== one));
}

/** The objects, without the output of the pods whose Secrets are not known. */
export function withoutOutputOf(objects: readonly KubeObject[], isUnknown: (pod: Pod) => boolean): KubeObject[] {
  const uids = new Set(objects.flatMap((one) => (isKind(one, "Pod") && isUnknown(one) ? [one.metadata.uid] : [])));
  return objects.map((object) => {
    if (isKind(object, "Event")) return uids.has(object.involvedObject.uid) ? eventWithoutOutput(object) : object;
    return uids.has(object.metadata.uid) ? withoutOutput(object) : object;
  });
}
