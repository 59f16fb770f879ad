// The app that every tool deploys, and the check of what a tool left in the cluster.
import { dump } from "js-yaml";
import type { Api, Json } from "../rig/api.ts";

/** Each part is a Deployment, a Service, a Secret and some ConfigMaps. */
export type Shape = { parts: number; configMaps: number; replicas: number };
/** With `changed`, the first Deployment has another image. */
export type App = Shape & { changed: boolean };

const OWN = { bench: "app" };
export const OWN_SELECTOR = "labelSelector=bench%3Dapp";
export const SMALL: Shape = { parts: 3, configMaps: 1, replicas: 1 };

export function shapeOf(objects: number): Shape {
  if (objects === 12) return SMALL;
  if (!Number.isInteger(objects / 10) || objects < 10) throw new Error(`A size is 12 or a multiple of 10: ${objects}`);
  return { parts: objects / 10, configMaps: 7, replicas: 1 };
}

const imageOf = ({ changed }: App, part: number): string => (changed && part === 0 ? "busybox:1.37" : "busybox:1.36");

function partOf(app: App, part: number): Json[] {
  const name = `part-${part}`;
  const labels = { ...OWN, app: name };
  const object = (apiVersion: string, kind: string, own: string, rest: object): Json => ({
    apiVersion,
    kind,
    metadata: { name: own, labels },
    ...rest,
  });
  const maps = Array.from({ length: app.configMaps }, (_, index) => `${name}-${index}`);
  const container = {
    name: "main",
    image: imageOf(app, part),
    ports: [{ name: "http", containerPort: 8080 }],
    readinessProbe: { httpGet: { path: "/", port: "http" } },
    envFrom: [{ secretRef: { name } }, ...maps.map((map) => ({ configMapRef: { name: map } }))],
  };
  const template = { metadata: { labels }, spec: { containers: [container] } };
  return [
    ...maps.map((map) => object("v1", "ConfigMap", map, { data: { NAME: map, LOG_LEVEL: "info", WORKERS: "4" } })),
    object("v1", "Secret", name, { data: { PASSWORD: Buffer.from(`password-of-${name}`).toString("base64") } }),
    object("v1", "Service", name, { spec: { selector: { app: name }, ports: [{ port: 80, targetPort: "http" }] } }),
    object("apps/v1", "Deployment", name, {
      spec: { replicas: app.replicas, selector: { matchLabels: { app: name } }, template },
    }),
  ];
}

export function yamlOf(app: App): string {
  const objects = Array.from({ length: app.parts }, (_, part) => partOf(app, part)).flat();
  return objects.map((object) => dump(object, { noRefs: true })).join("---\n");
}

/** Throws unless every object is there, and every Deployment has its ready pods with the right image. */
export async function checkDeployed(api: Api, namespace: string, app: App): Promise<void> {
  const list = async (plural: string, base = "/api/v1"): Promise<Json[]> =>
    (await api.send("GET", `${base}/namespaces/${namespace}/${plural}?${OWN_SELECTOR}`)).items;
  const expect = (what: string, found: number, wanted: number): void => {
    if (found !== wanted) throw new Error(`${namespace} has ${found} ${what}, and should have ${wanted}.`);
  };
  const isServing = ({ metadata, spec, status }: Json): boolean =>
    !metadata.deletionTimestamp &&
    spec.containers[0].image === imageOf(app, Number(metadata.labels.app.split("-")[1])) &&
    status.conditions?.some((each: Json) => each.type === "Ready" && each.status === "True");

  // Pods come first, before a rollout that the tool did not wait for has time to finish.
  expect("ready pods of the right image", (await list("pods")).filter(isServing).length, app.parts * app.replicas);
  expect("Deployments", (await list("deployments", "/apis/apps/v1")).length, app.parts);
  expect("Services", (await list("services")).length, app.parts);
  expect("Secrets", (await list("secrets")).length, app.parts);
  expect("ConfigMaps", (await list("configmaps")).length, app.parts * app.configMaps);
}
