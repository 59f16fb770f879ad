import { asWritten } from "../generators/as-written.ts";
import { originOf, refuseBlueGreen, split } from "../generators/shard-split.ts";
import { familyNameOf, type Track, withoutExposeMarks } from "../generators/shard.ts";
import { ifAllowed } from "../kube/api-error.ts";
import type { Session } from "../kube/runtime.ts";
import { GENERATED_FOR } from "../model/expose-annotations.ts";
import { backendsOf, INGRESS } from "../model/ingress.ts";
import { isKind } from "../model/kinds.ts";
import { releaseMarkOf, VERSION_OF } from "../model/marks.ts";
import { groupKindOf, type KubeObject, nameOf } from "../model/object.ts";
import { misuse, type Problem, Refusal } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { readReleasesBehind } from "../release/behind.ts";
import { uniqueBy } from "../util/data.ts";
import { notFound } from "../workloads/workload.ts";
import { refuseEncrypted } from "./generators/encrypted.ts";
import { checkReplicas, checkVariables, imageOf } from "./generators/options.ts";
import type { GeneratorOutput, GeneratorResult } from "./generators/result.ts";
import { generateFrom, isInNamespace, type SourceOptions, theOnly, type TypeAndName } from "./generators/source.ts";
import { checkName } from "./validate.ts";

export type TrackOptions = {
  replicas: number;
  /** The image for the container that runs the same repository, or else for the main one. */
  image?: string;
  /** Images by the container's name. */
  images?: Readonly<Record<string, string>>;
  /** Environment variables for the main container. */
  env?: Readonly<Record<string, string>>;
};

export type ShardOptions = SourceOptions & { tracks: Readonly<Record<string, TrackOptions>> };

const NEIGHBOURS = [
  "Service",
  INGRESS,
  "HorizontalPodAutoscaler.autoscaling",
  "VerticalPodAutoscaler.autoscaling.k8s.io",
  "ScaledObject.keda.sh",
  "PodDisruptionBudget.policy",
];

function tracksOf(options: ShardOptions): Track[] {
  const tracks = Object.entries(options.tracks).map(([name, { replicas, image, images = {}, env = {} }]): Track => {
    checkName("track", name);
    checkReplicas(`The count for ${name}`, replicas);
    checkVariables("--env", env);
    const named = Object.entries(images).map(([container, one]) => ({ container, image: one }));
    const all = [...(image === undefined ? [] : [{ image }]), ...named];
    for (const one of all) imageOf(one.image);
    return { name, replicas, images: all, env };
  });
  if (tracks.length === 0) throw misuse("No track is given", "Write each with its replicas: stable=9 canary=1.");
  if (tracks.every(({ replicas }) => replicas === 0)) throw misuse("No track has a replica, so nothing would serve");
  return tracks;
}

/** Returns all of the input, with the shards in place of the Deployment. */
function fromFiles(
  objects: KubeObject[],
  target: TypeAndName | undefined,
  tracks: Track[],
  namespace?: string,
): GeneratorOutput {
  const deployments = objects.filter((object) => isKind(object, "Deployment.apps"));
  const here = deployments.filter((object) => isInNamespace(object, namespace));
  const name = target?.name ?? familyNameOf(theOnly(uniqueBy(here, familyNameOf), deployments, "Deployment"));
  const origin = theOnly(originOf(name, here), deployments, `Deployment/${name}`);
  const neighbours = objects.filter((object) => isInNamespace(object, origin.metadata.namespace ?? namespace));
  const { replaced, shards, services, notes, warnings } = split({ name, origin }, tracks, neighbours);
  const wasGenerated = (object: KubeObject): boolean =>
    replaced.some((deployment) => nameOf(deployment) === object.metadata.annotations?.[GENERATED_FOR]);
  const output = objects.flatMap((object) => {
    if (replaced.includes(object)) return object === origin ? shards : [];
    return [services.get(object) ?? (wasGenerated(object) ? withoutExposeMarks(object) : object)];
  });
  const omitted = output.filter((object) => isKind(object, "Secret")).map(nameOf);
  if (omitted.length > 0)
    notes.push("Deploy them with the input's Secrets, since a deploy prunes what it is not given.");
  return { objects: output.filter((object) => !isKind(object, "Secret")), omitted, notes, warnings };
}

async function listNeighbours(session: Session): Promise<{ live: KubeObject[]; unseen: Problem[] }> {
  const { cluster, namespace } = session;
  const served = (await cluster.discover(session)).types.filter((type) => NEIGHBOURS.includes(groupKindOf(type)));
  const types = uniqueBy(served, groupKindOf);
  const [deployments, lists] = await Promise.all([
    cluster.list({ type: TYPES.Deployment, namespace }, session),
    Promise.all(types.map((type) => ifAllowed(cluster.list({ type, namespace }, session)))),
  ]);
  const hidden = types.filter((_, index) => !lists[index]).map(({ plural }) => plural);
  const message = `this account may not list ${hidden.join(", ")}, so they were not looked at`;
  return {
    live: [...deployments, ...lists.flatMap((list) => list ?? [])],
    unseen: hidden.length > 0 ? [{ code: "forbidden", message }] : [],
  };
}

/** The shards, and the Services and Ingresses that a deploy of the shards alone would prune. */
async function fromCluster(session: Session, { type, name }: TypeAndName, tracks: Track[]): Promise<GeneratorOutput> {
  const { live, unseen } = await listNeighbours(session);
  const releases = new Map(live.map((one) => [nameOf(one), releaseMarkOf(one)]));
  const neighbours = live.map(asWritten);
  const [origin] = originOf(name, neighbours);
  if (!origin) {
    live.filter(({ metadata }) => metadata.annotations?.[VERSION_OF] === name).forEach(refuseBlueGreen);
    throw new Refusal(notFound({ ...type, namespace: session.namespace, name }));
  }
  const { shards, services, notes, warnings } = split({ name, origin }, tracks, neighbours);
  const release = releases.get(nameOf(origin));
  await readReleasesBehind(
    session,
    live.filter((one) => nameOf(one) === nameOf(origin)),
  );
  refuseEncrypted(shards, session.redactor, "Shard its manifest with -f, in place of the live Deployment.");
  const isOurs = (object: KubeObject): boolean => releases.get(nameOf(object)) === release;
  const inFront = [...services.values()];
  const ingresses = neighbours.filter(
    (one) =>
      isKind(one, INGRESS) &&
      inFront.some(({ metadata }) => backendsOf(one).some(({ service }) => service === metadata.name)),
  );
  const entrances = [...inFront, ...ingresses.map(withoutExposeMarks)];
  const leftOut = entrances.filter((one) => !isOurs(one)).map(nameOf);
  return {
    objects: [...shards, ...entrances.filter(isOurs)],
    notes: [
      ...notes,
      ...(leftOut.length > 0 ? [`Left out, as someone else deploys them: ${leftOut.join(", ")}.`] : []),
      release
        ? `Deploy them with the other manifests of the release ${release}, since a deploy prunes what it is not given.`
        : `${nameOf(origin)} is in no release. Deploy it as one first, so that the deploy of its shards can prune it.`,
    ],
    warnings: [...warnings, ...unseen],
  };
}

/** One Deployment for each track, to deploy in place of the one that is given. It writes nothing. */
export function shard(options: ShardOptions): Promise<GeneratorResult> {
  return generateFrom(options, [TYPES.Deployment], () => {
    const tracks = tracksOf(options);
    return {
      fromFiles: (objects, target) => fromFiles(objects, target, tracks, options.namespace),
      fromCluster: (session, target) => fromCluster(session, target, tracks),
    };
  });
}
