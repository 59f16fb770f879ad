/** The codes of new, expose and shard. */
export const GENERATOR_CODES = {
  "no-port": "It is not known, or not clear, which port a Service or an Ingress should lead to.",
  "not-exposable": "A workload's pods have no label for a Service to select, or its name does not suit a Service.",
  "expose-conflict": "An object that tiderun.dev/expose generates has the name of another one.",
  "registry-unreachable": "An image's registry could not be reached, or only without TLS.",
  "registry-error": "An image's registry answered with an error, or with something other than an image.",
  "registry-login": "Docker's config file, or a credential helper that it names, cannot be used.",
  "not-shardable": "A Deployment cannot be split into tracks as asked.",
  "shard-autoscaler": "An autoscaler names a Deployment that shards replace, or would change their proportions.",
  "shard-budget": "A disruption budget covers a Deployment that shards replace.",
  "shard-traffic": "Something may cost requests when shards replace a Deployment, or keep requests from a track.",
} as const;
