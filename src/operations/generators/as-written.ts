// A live Deployment, Service or Ingress, as someone would have written it.
import { isDeepStrictEqual } from "node:util";
import { filled } from "../../generate/printed.ts";
import { at, type Fields, fieldsAt, isFields, withValue } from "../../model/data.ts";
import { OWN_ANNOTATIONS, PART_OF } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { RESTARTED_AT } from "../../model/pod-template.ts";
import { manifestOf } from "../../plan/found.ts";

const MARKS = [...OWN_ANNOTATIONS, PART_OF, RESTARTED_AT, "kubernetes.io/change-cause"];

const PROBE = { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };

/** By the field that holds them. A client that creates or patches, as kubectl does, is listed as their owner. */
const DEFAULTS = new Map<string, Fields>(
  Object.entries({
    spec: {
      progressDeadlineSeconds: 600,
      revisionHistoryLimit: 10,
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } },
      dnsPolicy: "ClusterFirst",
      restartPolicy: "Always",
      schedulerName: "default-scheduler",
      securityContext: {},
      terminationGracePeriodSeconds: 30,
      type: "ClusterIP",
      sessionAffinity: "None",
      internalTrafficPolicy: "Cluster",
    },
    containers: { resources: {}, terminationMessagePath: "/dev/termination-log", terminationMessagePolicy: "File" },
    ports: { protocol: "TCP" },
    readinessProbe: PROBE,
    livenessProbe: PROBE,
    startupProbe: PROBE,
    httpGet: { scheme: "HTTP" },
  }),
);

function withoutDefaults(value: unknown, holder: string): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutDefaults(item, holder));
  if (!isFields(value)) return value;
  const defaults = DEFAULTS.get(holder === "initContainers" ? "containers" : holder);
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, child]) => !isDeepStrictEqual(child, at(defaults, key)))
      .map(([key, child]) => [key, withoutDefaults(child, key)]),
  );
}

function withoutMarks({ creationTimestamp: _time, ...metadata }: Fields): Fields {
  const unmarked = (field: string): Fields =>
    Object.fromEntries(Object.entries(fieldsAt(metadata, field)).filter(([key]) => !MARKS.includes(key)));
  return filled({ ...metadata, labels: unmarked("labels"), annotations: unmarked("annotations") });
}

export function asWritten(live: KubeObject): KubeObject {
  const { apiVersion, kind, metadata, spec } = manifestOf(live);
  const object = {
    apiVersion,
    kind,
    metadata: { name: metadata.name, ...withoutMarks({ ...metadata, namespace: undefined }) },
    spec: withoutDefaults(spec, "spec"),
  };
  const path = ["spec", "template", "metadata"];
  if (!at(object, ...path)) return object;
  // An autoscaler, or the server's default, may be all that has set the count.
  const counted = withValue(object, ["spec", "replicas"], at(live, "spec", "replicas"));
  return withValue(counted, path, withoutMarks(fieldsAt(object, ...path)));
}
