// The rig's Gateway and Prometheus, with an app and a route for them. It imports nothing of vitest, so scripts can use it.
import type { Json } from "../../rig/api.ts";
import { PARENT_REF, PROMETHEUS, startEdge } from "../../rig/edge.ts";
import { GATEWAY_GROUP } from "../../rig/gateway-api.ts";
import { type RequestStream, type StreamOptions, streamRequests } from "../../rig/requests.ts";
import type { Target } from "../../rig/target.ts";
import { containerOf, deployment, type Options, type WorkloadOptions } from "./manifests.ts";
import { NEEDS_CONTAINERS } from "./skipped.ts";

export { installGatewayApi } from "../../rig/gateway-api.ts";
export type { Answer, RequestStream } from "../../rig/requests.ts";

export type Edge = {
  parentRef: typeof PARENT_REF;
  prometheus: typeof PROMETHEUS;
  /** A host name that no other namespace uses. */
  host: string;
  /** Requests to `host` through the Gateway, from the first one that the app answers. */
  stream: (options: Omit<StreamOptions, "host">) => Promise<RequestStream>;
};

/** Where the edge is used: a sandbox, or the like. Without `later`, the caller must stop its streams. */
type Place = { target: Target; namespace: string; later?: (cleanUp: () => unknown) => void };

/** Starts the Gateway and Prometheus unless they are running. Where they cannot run, it calls `skip`, or throws. */
export async function openEdge({ target, namespace, later }: Place, skip?: (note: string) => void): Promise<Edge> {
  const { folder, containers } = target;
  if (!folder || !containers) {
    skip?.(containers ? "needs the rig's own cluster" : NEEDS_CONTAINERS);
    throw new Error("The Gateway and Prometheus need the rig's own cluster, with real containers.");
  }
  await startEdge(folder);
  const host = `${namespace}.test`;
  return {
    parentRef: PARENT_REF,
    prometheus: PROMETHEUS,
    host,
    async stream(options) {
      const stream = await streamRequests(folder, { host, ...options });
      later?.(stream.stop);
      return stream;
    },
  };
}

/** Sends all of the edge's host to port 80 of the Service of the same name. */
export function httpRoute({ parentRef, host }: Pick<Edge, "parentRef" | "host">, options: Options = {}): Json {
  const { name = "web", annotations, spec } = options;
  return {
    apiVersion: `${GATEWAY_GROUP}/v1`,
    kind: "HTTPRoute",
    metadata: { name, ...(annotations && { annotations }) },
    spec: { parentRefs: [parentRef], hostnames: [host], rules: [{ backendRefs: [{ name, port: 80 }] }], ...spec },
  };
}

/** The queries of a check on `countingApp`. */
export const COUNTERS = {
  requests: 'sum(http_requests_total{namespace="$namespace", pod=~"$pods"})',
  errors: 'sum(http_requests_total{namespace="$namespace", pod=~"$pods", code=~"5.."})',
};

/**
 * Each request adds a byte to the file of its status code. As with most client libraries, a code has no series until
 * its first request.
 */
const COUNTING_SERVER = String.raw`trap exit TERM
mkdir -p /tmp/www/cgi-bin /tmp/codes; cd /tmp/www; echo ok >ready
cat >cgi-bin/index.cgi <<'END'
#!/bin/sh
status="200 OK"
[ $((RANDOM * 1000 / 32768)) -lt "$FAILING_PER_THOUSAND" ] && status="500 Failed"
set -- $status
printf . >>/tmp/codes/$1
printf 'Status: %s\r\nContent-Type: text/plain\r\n\r\n%s\n' "$status" "$VERSION"
END
cat >cgi-bin/metrics <<'END'
#!/bin/sh
printf 'Content-Type: text/plain; version=0.0.4\r\n\r\n'
cd /tmp/codes
for code in *; do [ -e "$code" ] && stat -c 'http_requests_total{code="%n"} %s' "$code"; done
END
chmod +x cgi-bin/*; httpd -p 8080 -h /tmp/www; sleep 86400 & wait`;

/** A Deployment that is Ready, answers `/` with its version, and gives 500 to the share `failing`, from 0 to 1. */
export function countingApp({ failing = 0, ...options }: WorkloadOptions & { failing?: number } = {}): Json {
  const readinessProbe = { httpGet: { path: "/ready", port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 };
  const app = deployment({ script: COUNTING_SERVER, ...options, container: { readinessProbe, ...options.container } });
  containerOf(app).env.push({ name: "FAILING_PER_THOUSAND", value: String(Math.round(failing * 1000)) });
  app.spec.template.metadata.annotations = { "prometheus.io/scrape": "true", "prometheus.io/path": "/cgi-bin/metrics" };
  return app;
}
