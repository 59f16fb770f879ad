import { deployment, type Json, service } from "./index.ts";
import type { WorkloadOptions } from "./manifests.ts";
import type { Running } from "./process.ts";
import type { Sandbox } from "./sandbox.ts";

export function blueGreen({ annotations, ...options }: WorkloadOptions = {}): Json {
  return deployment({
    annotations: { "tiderun.dev/strategy": "blue-green", "tiderun.dev/drain": "5s", ...annotations },
    ...options,
  });
}

export const shop = (options?: WorkloadOptions): Json[] => [blueGreen(options), service()];

/** Deploys v2 and leaves it in its drain. `pod` has the traffic, and its gate can still fail it. */
export async function startDrain(
  { startDeploy, gate }: Sandbox,
  others: readonly Json[] = [],
  ...flags: string[]
): Promise<{ running: Running; pod: Json }> {
  const next = shop({ version: "v2", gated: true, annotations: { "tiderun.dev/drain": "1h" } });
  const running = startDeploy([...next, ...others], ...flags);
  const [pod] = await gate.held();
  await gate.open(pod);
  await running.event(({ type, name }) => type === "stage" && name === "drain");
  return { running, pod };
}

/** The version that each Deployment runs, sorted. */
export async function versionsIn({ list }: Sandbox): Promise<string[]> {
  const deployments = await list("Deployment");
  return deployments.map(({ spec }) => String(spec.template.spec.containers[0].env[0].value)).toSorted();
}

/** The answers in order, with each run of equal ones as one. */
export function runsOf(answers: readonly string[]): string[] {
  return answers.filter((answer, index) => answer !== answers[index - 1]);
}
