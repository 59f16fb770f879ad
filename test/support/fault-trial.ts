// What the tests of whole deploys under faults and crashes share: a proxied sandbox, an app, and what must hold of it.
import { expect, type TestContext } from "vitest";
import { MERGE_PATCH, tolerate } from "../../rig/api.ts";
import { GATE } from "../../rig/simulated-node.ts";
import { type FaultProxy, type Seen, startFaultProxy } from "./fault-proxy.ts";
import * as support from "./index.ts";
import type { Json, PodOptions, Sandbox } from "./index.ts";

export const SEED = Number(process.env.TIDERUN_FAULT_SEED ?? 1);

/** `via` are the flags that send a command through the proxy. */
export type Trial = Sandbox & { proxy: FaultProxy; via: string[] };
type Ending = Pick<TestContext, "onTestFinished">;

export async function trialIn(box: Sandbox, { onTestFinished }: Ending): Promise<Trial> {
  const proxy = await startFaultProxy(box.options.kubeconfig, { seed: SEED });
  onTestFinished(proxy.close);
  return { ...box, proxy, via: ["--kubeconfig", proxy.kubeconfig] };
}

/** A trial in a new namespace, for a test that needs several. */
export async function newTrial(context: Ending): Promise<Trial> {
  const box = await support.openSandbox();
  context.onTestFinished(box.close);
  return trialIn(box, context);
}

export const isRenewal = ({ method, path }: Seen): boolean => method === "PUT" && path.includes("/leases/");
export const writesTo = (plural: string) => (request: Seen) => request.write && request.path.includes(`/${plural}/`);

export function stagedJob(stage: string, options: PodOptions): Json {
  return support.job({ ...options, annotations: { "tiderun.dev/stage": stage } });
}

/** An `after` Job that fails, on a simulated node too. */
export function failingJob(): Json {
  const smoke = stagedJob("after", { name: "smoke", gated: true });
  smoke.spec.template.metadata.annotations = { [GATE]: "fail" };
  return smoke;
}

/** From one version to the next, something is created, updated, replaced, left alone and pruned. */
export function app(version: string, web: PodOptions = {}): Json[] {
  return [
    support.configMap({ data: { version } }),
    support.configMap({ name: `only-${version}` }),
    support.secret(),
    stagedJob("before", { version }),
    support.deployment({ version, ...web }),
    support.service(),
  ];
}

/** How often the server has created a Job of this name for the proxy's clients. */
export function runsOf({ proxy }: Trial, job: string): number {
  return proxy.requests.filter(({ write, path, served }) => write && path.endsWith(`/jobs/${job}`) && served === 201)
    .length;
}

export async function namesOf(box: Sandbox, kind: string, selector?: string): Promise<string[]> {
  const objects = await box.list(kind, selector);
  return objects.map(({ metadata }) => metadata.name).filter((name) => name !== "kube-root-ca.crt");
}

/** The version's config is in place, and its pod is ready. */
export async function expectServing(box: Sandbox, version: string): Promise<void> {
  const versionOf = (pod: Json): string => support.containerOf(pod).env[0].value;
  const isReady = ({ metadata, status }: Json): boolean =>
    !metadata.deletionTimestamp && status.containerStatuses?.[0].ready;
  expect((await box.list("Pod", "app=web")).filter(isReady).map(versionOf)).toEqual([version]);
  expect(versionOf(await box.get("Deployment/web"))).toBe(version);
  expect((await box.get("ConfigMap/settings")).data).toEqual({ version });
}

/** Spares the next command the 15 seconds in which a dead holder's lock lapses. */
export async function hastenLapse({ api, namespace, list }: Sandbox): Promise<void> {
  for (const { metadata } of await list("Lease")) {
    const path = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/${metadata.name}`;
    await api("PATCH", path, { spec: { leaseDurationSeconds: 1 } }, MERGE_PATCH).catch(tolerate(404));
  }
}
