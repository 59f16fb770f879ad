import { deployment, type Json, service } from "./index.ts";
import type { WorkloadOptions } from "./manifests.ts";
import type { Sandbox } from "./sandbox.ts";

export function blueGreen({ annotations, ...options }: WorkloadOptions = {}): Json {
  return deployment({
    annotations: { "tiderun.dev/strategy": "blue-green", "tiderun.dev/drain": "5s", ...annotations },
    ...options,
  });
}

export const shop = (options?: WorkloadOptions): Json[] => [blueGreen(options), service()];

/** The version that each Deployment runs, sorted. */
export async function versionsIn({ list }: Sandbox): Promise<string[]> {
  const deployments = await list("Deployment");
  return deployments.map(({ spec }) => String(spec.template.spec.containers[0].env[0].value)).toSorted();
}

/** The answers in order, with each run of equal ones as one. */
export function runsOf(answers: readonly string[]): string[] {
  return answers.filter((answer, index) => answer !== answers[index - 1]);
}
