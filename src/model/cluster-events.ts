// The Kubernetes Events that tiderun leaves on workloads.
import { textAt } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { MANAGER } from "./marks.ts";
import type { KubeObject } from "./object.ts";

export type InvolvedObject = { apiVersion: string; kind: string; namespace?: string; name: string; uid?: string };

/** The content of an Event. For one object, those with the same reason and `id` are one Event. */
export type EventContent = { id: string; type: "Normal" | "Warning"; reason: string; message: string };

const MAX_MESSAGE_LENGTH = 1024;

export function involvedObjectOf({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject): InvolvedObject {
  return { apiVersion, kind, namespace, name, uid };
}

export function eventAbout(object: InvolvedObject, content: EventContent, time: Date, component = MANAGER): KubeObject {
  const { name, namespace, uid } = object;
  const { id, type, reason, message } = content;
  const stamp = time.toISOString().replace(/\.\d+/, "");
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace, name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${digestOf([uid, reason, id])}` },
    involvedObject: object,
    type,
    reason,
    message: message.slice(0, MAX_MESSAGE_LENGTH),
    source: { component },
    reportingComponent: component,
    firstTimestamp: stamp,
    lastTimestamp: stamp,
    count: 1,
  };
}

/** Whether one of our commands left the Event. It reports an earlier verdict, so it is no evidence for a new one. */
export function isOwnEvent(event: object): boolean {
  return textAt(event, "source", "component") === MANAGER;
}
