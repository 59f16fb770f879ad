// Generates the Deployment, Secret and Service that serve an image.
import type { ImageName } from "../model/image.ts";
import type { KubeObject } from "../model/object.ts";
import { exposeObject, type Exposure } from "../plan/expose/objects.ts";
import { type Port, protocolField } from "../plan/expose/ports.ts";
import { filled, type Generated, escapeExpansion } from "../plan/expose/printed.ts";
import type { Fields } from "../util/data.ts";

export type App = {
  name: string;
  image: string;
  replicas: number;
  command: readonly string[];
  ports: readonly Port[];
  env: Readonly<Record<string, string>>;
  secrets: Readonly<Record<string, string>>;
  /** The Service and Ingress to generate. Undefined for none. */
  exposure: Exposure | undefined;
};

/** How long a terminating pod keeps serving, while the nodes and proxies learn to send it no more requests. */
const DRAIN_SECONDS = 5;
/** The readiness probe's period. The default of 10 would hold up each pod that misses its first probe. */
const PROBE_SECONDS = 2;

/** The last part of the image's name, made fit for a Service. */
export function appNameFor({ repository }: ImageName): string {
  const words = repository.slice(repository.lastIndexOf("/") + 1).replaceAll(/[._]+/g, "-");
  return (/^\d/.test(words) ? `app-${words}` : words).slice(0, 63).replace(/-+$/, "");
}

function containerFor({ name, image, command, ports, env }: App, secret: KubeObject | undefined): Fields {
  const probed = ports.find(({ protocol }) => protocol === "TCP");
  return filled({
    name,
    image,
    command: command.map(escapeExpansion),
    ports: ports.map((port) => filled({ containerPort: port.number, protocol: protocolField(port) })),
    env: Object.entries(env).map(([key, value]) => ({ name: key, value: escapeExpansion(value) })),
    envFrom: secret && [{ secretRef: { name: secret.metadata.name } }],
    readinessProbe: probed && { tcpSocket: { port: probed.number }, periodSeconds: PROBE_SECONDS },
    // The `sleep` action is run by the kubelet, so the image needs no shell.
    lifecycle: ports.length > 0 ? { preStop: { sleep: { seconds: DRAIN_SECONDS } } } : undefined,
  });
}

export function generateApp(app: App): Generated {
  const { name, image, replicas, ports, secrets, exposure } = app;
  const secret =
    Object.keys(secrets).length > 0
      ? { apiVersion: "v1", kind: "Secret", metadata: { name: `${name}-env` }, stringData: { ...secrets } }
      : undefined;
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, labels: { app: name } },
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec: { containers: [containerFor(app, secret)] } },
    },
  };
  const objects = [...(secret ? [secret] : []), deployment];
  if (!exposure) return { objects, notes: [] };
  if (ports.length === 0) {
    const note = `${image} declares no port, so there is no Service. If it listens on one, give --port, or later run: tiderun expose deployment/${name} --port PORT`;
    return { objects, notes: [note] };
  }
  const exposed = exposeObject(deployment, exposure);
  return { objects: [...objects, ...exposed.objects], notes: exposed.notes };
}
