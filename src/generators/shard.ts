// Builds the Deployment of one track, with a selector that tells it from the others.
import { EXPOSE_RULES } from "../model/expose-annotations.ts";
import { repositoryOf } from "../model/image.ts";
import type { KubeObject } from "../model/object.ts";
import { podLabelsOf } from "../model/pod-template.ts";
import { about, Refusal } from "../model/problem.ts";
import { TRACK } from "../plan/expose/objects.ts";
import { filled, escapeExpansion } from "../plan/expose/printed.ts";
import { at, type Fields, fieldsAt, itemsAt, numberAt, textAt, withValue } from "../util/data.ts";

export type Track = {
  name: string;
  replicas: number;
  /**
   * The images to set. With no `container`, one is for the container that runs its repository, or else the main one.
   */
  images: readonly { container?: string; image: string }[];
  env: Readonly<Record<string, string>>;
};

const CONTAINERS = ["spec", "template", "spec", "containers"];

export function trackOf(deployment: KubeObject): string | undefined {
  return textAt(podLabelsOf(deployment), TRACK);
}

/** The name without the track: `web`, both for `web` and for its shard `web-canary`. */
export function familyNameOf(deployment: KubeObject): string {
  const { name } = deployment.metadata;
  const track = trackOf(deployment);
  return track && name.endsWith(`-${track}`) ? name.slice(0, -track.length - 1) : name;
}

export function replicasOf(deployment: KubeObject): number {
  return numberAt(deployment, "spec", "replicas") ?? 1;
}

/** Removes the expose annotations. Shards share one Service, so it must not be generated for each of them. */
export function withoutExposeMarks(object: KubeObject): KubeObject {
  const kept = Object.entries(object.metadata.annotations ?? {}).filter(([key]) => !Object.hasOwn(EXPOSE_RULES, key));
  return withValue(object, ["metadata", "annotations"], kept.length > 0 ? Object.fromEntries(kept) : undefined);
}

/** The main container: the one annotated as default, else the one with the Deployment's name, else the first. */
function mainContainerOf(source: KubeObject): Fields | undefined {
  const containers = itemsAt(source, ...CONTAINERS);
  const marked = textAt(
    source,
    "spec",
    "template",
    "metadata",
    "annotations",
    "kubectl.kubernetes.io/default-container",
  );
  const named = (wanted: string | undefined): Fields | undefined => containers.find(({ name }) => name === wanted);
  return named(marked) ?? named(familyNameOf(source)) ?? containers[0];
}

function containerFor(source: KubeObject, { container, image }: Track["images"][number]): Fields | undefined {
  const containers = itemsAt(source, ...CONTAINERS);
  if (container === undefined) {
    const alike = containers.filter((one) => repositoryOf(textAt(one, "image")) === repositoryOf(image));
    return alike.length === 1 ? alike[0] : mainContainerOf(source);
  }
  const named = containers.find(({ name }) => name === container);
  if (named) return named;
  throw new Refusal({
    code: "unknown-container",
    ...about(source),
    message: `no container is named ${container}`,
    hint: `The containers are: ${containers.map(({ name }) => String(name)).join(", ")}.`,
  });
}

/** Sets environment variables. An existing one keeps its position, since later ones may refer to it. */
function withEnv(container: Fields, env: Track["env"]): Fields {
  const byName = new Map(itemsAt(container, "env").map((variable) => [variable.name, variable]));
  for (const [name, value] of Object.entries(env)) byName.set(name, { name, value: escapeExpansion(value) });
  return Object.keys(env).length > 0 ? { ...container, env: [...byName.values()] } : container;
}

function variedContainers(source: KubeObject, { images, env }: Track): Fields[] {
  const newImages = new Map(images.map((wanted) => [containerFor(source, wanted), wanted.image]));
  const main = mainContainerOf(source);
  return itemsAt(source, ...CONTAINERS).map((container) => {
    const changed = newImages.has(container) ? { ...container, image: newImages.get(container) } : container;
    return container === main ? withEnv(changed, env) : changed;
  });
}

export function shardOf(source: KubeObject, track: Track): KubeObject {
  const label = { [TRACK]: track.name };
  const { name: _name, namespace, labels, ...metadata } = withoutExposeMarks(source).metadata;
  const { replicas: _replicas, selector, template, ...spec } = fieldsAt(source, "spec");
  const matchExpressions = itemsAt(selector, "matchExpressions").filter(({ key }) => key !== TRACK);
  const labelled = withValue(fieldsAt(template), ["metadata", "labels"], { ...podLabelsOf(source), ...label });
  return {
    apiVersion: source.apiVersion,
    kind: source.kind,
    metadata: {
      name: `${familyNameOf(source)}-${track.name}`,
      ...filled({ namespace, labels: { ...labels, ...label }, ...metadata }),
    },
    spec: {
      replicas: track.replicas,
      selector: filled({ matchLabels: { ...fieldsAt(selector, "matchLabels"), ...label }, matchExpressions }),
      ...spec,
      template: {
        metadata: at(labelled, "metadata"),
        spec: { ...fieldsAt(template, "spec"), containers: variedContainers(source, track) },
      },
    },
  };
}
