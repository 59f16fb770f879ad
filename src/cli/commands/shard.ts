import type { Command } from "commander";
import type { ShardOptions, TrackOptions } from "../../commands/shard.ts";
import { misuse } from "../../model/problem.ts";
import { defineCommand } from "../command.ts";
import { flag, repeated } from "../flag.ts";
import { clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";
import { manifestsOf, pairIn, sourceFlags, splitFiles, targetIn } from "./generators-shared.ts";

type Variations = { image?: string[]; env?: string[] };
type Flags = Omit<ShardOptions, "tracks"> & OutputFlags & Variations;

export function shardCommand(): Command {
  return defineCommand("shard", {
    summary: "Print a Deployment as several tracks behind one Service",
    details: "It changes nothing: deploy the output in place of the original. With -f it needs no cluster.",
    flags: [
      flag("--image <track=image>", "a track's image, or TRACK:CONTAINER=IMAGE; repeatable").argParser(repeated),
      flag("--env <track:name=value>", "set a variable in one track; repeatable").argParser(repeated),
      ...sourceFlags(),
      ...clusterFlags(),
      ...outputFlags("yaml"),
    ],
    examples: {
      "Try an image on a tenth of the pods": "shard deployment/web stable=9 canary=1 --image canary=shop:1.5",
      "Split a file, and deploy it": "shard -f web.yaml a=1 b=1 --env b:THEME=dark | $0 deploy shop -f -",
      "Change the proportions of live shards": "shard deployment/web stable=5 canary=5",
    },
  })
    .usage("[options] [deployment/NAME] TRACK=REPLICAS...")
    .argument("[workload...]", "deployment/NAME, then each track with its number of pods")
    .action(async (typed: string[], { image, env, ...flags }: Flags) => {
      const { words, files } = splitFiles(typed, flags.files);
      await runOperation({
        flags,
        subject: "Sharding",
        readOnly: true,
        operation: async (options) => {
          const { shard } = await import("../../commands/shard.ts");
          const target = targetIn(words.filter((word) => !word.includes("=")));
          const counts = words.filter((word) => word.includes("="));
          return shard({ ...options, files, target, tracks: tracksIn(counts, { image, env }), stdin: process.stdin });
        },
        data: manifestsOf,
      });
    });
}

function tracksIn(counts: readonly string[], { image = [], env = [] }: Variations): Record<string, TrackOptions> {
  const tracks = new Map<string, TrackOptions>();
  for (const word of counts) {
    const [, name, count] = /^([^=]+)=(\d{1,9})$/.exec(word) ?? [];
    if (name === undefined) throw misuse(`${JSON.stringify(word)} is not TRACK=REPLICAS, as canary=1 is`);
    if (tracks.has(name)) throw misuse(`The track ${name} is given twice`);
    tracks.set(name, { replicas: Number(count) });
  }
  const variation = (text: string, flagName: string, form: string): [TrackOptions, string, string] => {
    const [key, value] = pairIn(text, flagName, form);
    const [name = "", ...rest] = key.split(":");
    const track = tracks.get(name);
    if (track) return [track, rest.join(":"), value];
    const known = [...tracks.keys()].join(", ") || "none";
    throw misuse(`${flagName} takes ${form}, and ${name} is not among the tracks given (${known})`);
  };
  for (const text of image) {
    const [track, container, value] = variation(text, "--image", "TRACK=IMAGE");
    if (container) track.images = { ...track.images, [container]: value };
    else track.image = value;
  }
  for (const text of env) {
    const [track, name, value] = variation(text, "--env", "TRACK:NAME=VALUE");
    track.env = { ...track.env, [name]: value };
  }
  return Object.fromEntries(tracks);
}
