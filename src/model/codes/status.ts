/** The codes of status and export. */
export const STATUS_CODES = {
  "undeclared-port": "A Service targets a port number that is not among those its containers declare.",
  "missing-backend": "An Ingress routes to a Service, or a port of one, that does not exist.",
  "missing-scale-target": "An autoscaler names a workload that does not exist.",
  "missing-requests": "An autoscaler measures a share of a request that a container does not make.",
  "blocks-eviction": "A disruption budget allows no eviction even when every pod is healthy.",
  "recent-restart": "A container was restarted in the last 10 minutes.",
  "object-missing": "An object that the release deployed is no longer in the cluster.",
  "not-exported": "Something that the exported objects need is not among them.",
  "not-portable": "An exported object is tied to the namespace or the cluster that it came from.",
} as const;
