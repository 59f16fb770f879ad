// Good objects, as plain data. A test breaks one field, through an option or by assigning to it.
import type { Json } from "../../rig/api.ts";
import { GATE } from "../../rig/simulated-node.ts";

export const IMAGE = "busybox:1.36";
export const OTHER_IMAGE = "busybox:1.37";

export type Options = {
  name?: string;
  annotations?: Record<string, string>;
  /** Laid over the object's `spec`. */
  spec?: object;
};

export type PodOptions = Options & {
  /** The text that a server answers with and a task prints. Changing it changes the template. */
  version?: string;
  image?: string;
  /** A shell script to run instead. */
  script?: string;
  /** Its pods stay unready, or its task keeps running, until the test's `gate` lets them through. */
  gated?: boolean;
  /** Laid over the container. `readinessProbe: undefined` removes the probe. */
  container?: object;
  /** Laid over the pod's `spec`. */
  pod?: object;
};

export type WorkloadOptions = PodOptions & { replicas?: number };

const GATED_PROBE = String.raw`#!/bin/sh\ngrep -q open /gate/state || printf "Status: 503 Held\\r\\n"\nprintf "Content-Type: text/plain\\r\\n\\r\\n"\n`;
const AWAIT_GATE = "until grep -qE 'open|fail' /gate/state; do sleep 0.2; done; grep -q open /gate/state";

/** Serves $VERSION on port 8080, and ends as soon as it is told to. */
export const SERVE =
  'trap exit TERM; mkdir -p /tmp/www; echo "$VERSION" >/tmp/www/index.html; httpd -p 8080 -h /tmp/www; ' +
  'echo "serving $VERSION"; sleep 86400 & wait';

function object(apiVersion: string, kind: string, name: string, options: Options, spec: object): Json {
  const { annotations } = options;
  const metadata = { name, ...(annotations && { annotations }) };
  return { apiVersion, kind, metadata, spec: { ...spec, ...options.spec } };
}

function template(name: string, options: PodOptions, script: string, container: object, pod: object): Json {
  const { version = "v1", image = IMAGE, gated } = options;
  const state = { path: "state", fieldRef: { fieldPath: `metadata.annotations['${GATE}']` } };
  const main = {
    name,
    image,
    command: ["sh", "-c", script],
    env: [{ name: "VERSION", value: version }],
    ...(gated && { volumeMounts: [{ name: "gate", mountPath: "/gate" }] }),
    ...container,
    ...options.container,
  };
  return {
    metadata: { labels: { app: name, ...(gated && { [GATE]: "true" }) } },
    spec: {
      terminationGracePeriodSeconds: 1,
      containers: [main],
      ...(gated && { volumes: [{ name: "gate", downwardAPI: { items: [state] } }] }),
      ...pod,
      ...options.pod,
    },
  };
}

function serverTemplate(name: string, options: PodOptions): Json {
  const { gated, script = SERVE } = options;
  const installProbe = `mkdir -p /tmp/www/cgi-bin; cd /tmp/www/cgi-bin; printf '${GATED_PROBE}' >gate; chmod +x gate; `;
  const httpGet = { path: gated ? "/cgi-bin/gate" : "/", port: 8080 };
  const container = {
    ports: [{ name: "http", containerPort: 8080 }],
    readinessProbe: { httpGet, periodSeconds: 1, timeoutSeconds: 10 },
  };
  return template(name, options, gated ? installProbe + script : script, container, {});
}

function taskTemplate(name: string, options: PodOptions): Json {
  const { gated, script = 'echo "ran $VERSION"' } = options;
  return template(
    name,
    options,
    gated ? `trap "exit 1" TERM; ${script}; ${AWAIT_GATE}` : script,
    {},
    { restartPolicy: "Never" },
  );
}

function workload(kind: string, name: string, options: PodOptions, spec: object): Json {
  const selector = { matchLabels: { app: name } };
  return object("apps/v1", kind, name, options, { ...spec, selector, template: serverTemplate(name, options) });
}

export function deployment({ name = "web", replicas = 1, ...options }: WorkloadOptions = {}): Json {
  return workload("Deployment", name, options, { replicas });
}

export function statefulSet({ name = "db", replicas = 1, ...options }: WorkloadOptions = {}): Json {
  return workload("StatefulSet", name, options, { replicas, serviceName: name });
}

export function daemonSet({ name = "agent", ...options }: PodOptions = {}): Json {
  return workload("DaemonSet", name, options, {});
}

export function replicaSet({ name = "web", replicas = 1, ...options }: WorkloadOptions = {}): Json {
  return workload("ReplicaSet", name, options, { replicas });
}

export function replicationController({ name = "web", replicas = 1, ...options }: WorkloadOptions = {}): Json {
  const spec = { replicas, selector: { app: name }, template: serverTemplate(name, options) };
  return object("v1", "ReplicationController", name, options, spec);
}

export function job({ name = "migrate", ...options }: PodOptions = {}): Json {
  return object("batch/v1", "Job", name, options, { backoffLimit: 0, template: taskTemplate(name, options) });
}

function barePod(name: string, options: Options, { metadata, spec }: Json): Json {
  const pod = object("v1", "Pod", name, options, spec);
  return { ...pod, metadata: { ...pod.metadata, ...metadata } };
}

/** A bare Pod that runs to completion. */
export function taskPod({ name = "task", ...options }: PodOptions = {}): Json {
  return barePod(name, options, taskTemplate(name, options));
}

/** A bare Pod that keeps serving. */
export function serverPod({ name = "web", ...options }: PodOptions = {}): Json {
  return barePod(name, options, serverTemplate(name, options));
}

/** Port 80, in front of the workload of the same name. */
export function service({ name = "web", ...options }: Options = {}): Json {
  return object("v1", "Service", name, options, { selector: { app: name }, ports: [{ port: 80, targetPort: "http" }] });
}

export function claim({ name = "data", ...options }: Options = {}): Json {
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
  return object("v1", "PersistentVolumeClaim", name, options, spec);
}

type DataOptions = Omit<Options, "spec"> & { data?: Record<string, string> };

export function configMap({ name = "settings", data = { greeting: "hello" }, annotations }: DataOptions = {}): Json {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...(annotations && { annotations }) }, data };
}

/** `data` is given as plain text. */
export function secret({
  name = "credentials",
  data = { password: "correct-horse" },
  annotations,
}: DataOptions = {}): Json {
  const encoded = Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString("base64")]);
  return { ...configMap({ name, data: Object.fromEntries(encoded), annotations }), kind: "Secret" };
}

export function containerOf(manifest: Json): Json {
  return (manifest.spec.template ?? manifest).spec.containers[0];
}
