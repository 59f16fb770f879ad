import type { Json } from "../../rig/api.ts";
import { deployment, type WorkloadOptions } from "./manifests.ts";
import type { Running } from "./process.ts";
import type { Sandbox } from "./sandbox.ts";

export function canaryAnnotations(steps: string, drain = "0s"): Record<string, string> {
  return { "tiderun.dev/strategy": "canary", "tiderun.dev/canary-steps": steps, "tiderun.dev/drain": drain };
}

export function canary(steps: string, { annotations, ...options }: WorkloadOptions = {}): Json {
  return deployment({ annotations: { ...canaryAnnotations(steps), ...annotations }, ...options });
}

export const AUTOSCALER = {
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name: "web" },
  spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 9 },
};

const versionOf = ({ spec }: Json): string => (spec.template ?? { spec }).spec.containers[0].env[0].value;

/** The size of each version, as `{ v1: 4, v2: 1 }`. */
export async function sizesIn({ list }: Sandbox, app = "web"): Promise<Record<string, number>> {
  const own = (await list("Deployment")).filter(({ spec }) => spec.selector.matchLabels.app === app);
  return Object.fromEntries(own.map((one) => [versionOf(one), one.spec.replicas]));
}

/** The versions whose pods a Service selects, sorted. */
export async function selectedBy({ get, list }: Sandbox, name = "web"): Promise<string[]> {
  const selector = Object.entries<string>((await get(`Service/${name}`)).spec.selector).map((pair) => pair.join("="));
  const pods = (await list("Pod", selector.join())).filter(({ metadata }) => !metadata.deletionTimestamp);
  return [...new Set(pods.map(versionOf))].toSorted();
}

export const atStep = (running: Running, step: number): Promise<Json> =>
  running.event(({ type, canaries }) => type === "observing" && canaries[0]?.step === step);

/** The share of each step that a command took, from its NDJSON. */
export function sharesIn(running: Running): number[] {
  const begun = running.events().filter(({ type, checks }) => type === "observing" && checks.length === 0);
  return begun.flatMap(({ canaries }) => canaries[0]?.share ?? []);
}
