// Which Deployments the tracks come from and replace, and which Services are in front of them.
import { settingsOf } from "../model/annotations.ts";
import { isKind } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { about, type Problem, Refusal } from "../model/problem.ts";
import { selectorOf } from "../model/selector.ts";
import { TRACK } from "../plan/expose/objects.ts";
import { withValue } from "../util/data.ts";
import { familyNameOf, replicasOf, shardOf, type Track, trackOf, withoutExposeMarks } from "./shard.ts";
import { adviceOn, namesOf, selectedAmong, type Split } from "./shard-advice.ts";

export type Sharding = Split & {
  /** Each Service in front of the replaced Deployments, and what it has to become. */
  services: Map<KubeObject, KubeObject>;
  notes: string[];
  warnings: Problem[];
};

function notShardable(deployment: KubeObject, message: string, hint: string): Refusal {
  return new Refusal({ code: "not-shardable", ...about(deployment), message, hint });
}

/** The Deployment of that name or, once it has been split, the largest of its shards. */
export function originOf(name: string, objects: readonly KubeObject[]): KubeObject[] {
  const deployments = objects.filter((object) => isKind(object, "Deployment.apps"));
  const named = deployments.filter(({ metadata }) => metadata.name === name);
  if (named.length > 0) return named;
  const shards = deployments.filter((deployment) => familyNameOf(deployment) === name);
  return shards.toSorted((a, b) => replicasOf(b) - replicasOf(a)).slice(0, 1);
}

export function refuseBlueGreen(deployment: KubeObject): void {
  if (settingsOf(deployment).strategy === undefined) return;
  const message = `it is ${settingsOf(deployment).strategy}, so its Service leads to one version at a time`;
  throw notShardable(deployment, message, "First deploy it without tiderun.dev/strategy.");
}

/**
 * The Services in front, each changed if needed to cover all tracks. One that selects a track stays as it is, as long
 * as another covers them all.
 */
function servicesFor({ replaced, shards }: Split, neighbours: readonly KubeObject[]): Sharding["services"] {
  const inFront = neighbours.filter((one) => isKind(one, "Service") && selectedAmong(replaced, one).length > 0);
  const isCovered = inFront.some((service) => selectedAmong(shards, service).length === shards.length);
  const adjusted = (service: KubeObject): KubeObject => {
    if (isCovered && selectedAmong(shards, service).length > 0) return service;
    const opened = withValue(service, ["spec", "selector", TRACK], undefined);
    if (selectorOf(opened)) return opened;
    throw notShardable(service, `it selects only by ${TRACK}`, "Add a label that all tracks share to its selector.");
  };
  return new Map(inFront.map((service) => [service, adjusted(service)]));
}

function sharesOf(shards: readonly KubeObject[]): string {
  const total = shards.reduce((sum, shard) => sum + replicasOf(shard), 0);
  return shards.map((shard) => `${trackOf(shard)} ${Math.round((replicasOf(shard) / total) * 100)}%`).join(", ");
}

/**
 * Splits a Deployment into tracks. `name` is as the user gave it, `origin` is the Deployment that it stands for, and
 * `neighbours` are the namespace's objects.
 */
export function split(
  { name, origin }: { name: string; origin: KubeObject },
  tracks: readonly Track[],
  neighbours: readonly KubeObject[],
): Sharding {
  refuseBlueGreen(origin);
  const deployments = neighbours.filter((object) => isKind(object, "Deployment.apps"));
  const replaced = deployments.filter((deployment) => familyNameOf(deployment) === familyNameOf(origin));
  // When only the proportions change, each track that exists keeps its own template.
  const sourceFor = (track: Track): KubeObject =>
    (origin.metadata.name === name ? undefined : replaced.find((one) => trackOf(one) === track.name)) ?? origin;
  const shards = tracks.map((track) => shardOf(sourceFor(track), track));
  const taken = deployments.find((one) => !replaced.includes(one) && shards.some((s) => nameOf(s) === nameOf(one)));
  if (taken) throw notShardable(taken, "a shard would have its name", "Give the track another name.");

  const services = servicesFor({ replaced, shards }, neighbours);
  const shared = [...services.values()].filter((service) => selectedAmong(shards, service).length === shards.length);
  const notes = [
    `These take the place of ${namesOf(replaced)}. To merge them back, deploy the original again.`,
    shared.length > 0
      ? `Behind ${namesOf(shared)}, each track's share of the connections is about: ${sharesOf(shards)}.`
      : `No Service was found in front of it. One that does not select by ${TRACK}, as from tiderun expose, covers all.`,
    ...[...services].flatMap(([before, after]) =>
      before === after ? [] : [`${nameOf(after)} has to stop selecting by ${TRACK}, to cover all tracks.`],
    ),
  ];
  return {
    replaced,
    shards,
    services: new Map([...services].map(([before, after]) => [before, withoutExposeMarks(after)])),
    notes,
    warnings: adviceOn({ replaced, shards }, neighbours),
  };
}
