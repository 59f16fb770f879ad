// Short ways to run the release commands and to read their results.
import { expect } from "vitest";
import type { Json } from "../../rig/api.ts";
import { MISSING_TAG } from "../../rig/simulated-node.ts";
import type { Finished } from "./process.ts";
import { type Manifests, openSandbox, type Sandbox, toYaml } from "./sandbox.ts";

export type Answered = Finished & { result: Json };

/** The registry says at once that it does not have this, which makes it the quickest way to fail. */
export const MISSING_IMAGE = `busybox:${MISSING_TAG}`;

/** Runs a command with `-o json`, and with the manifests on stdin if there are any. */
export async function ask(box: Sandbox, args: string[], manifests?: Manifests): Promise<Answered> {
  const input = manifests && toYaml(manifests);
  const finished = await box.tiderun([...args, "-o", "json", ...(input ? ["-f", "-"] : [])], { input });
  if (!finished.stdout) throw new Error(`${args[0]} printed nothing, and exited ${finished.code}:\n${finished.stderr}`);
  return { ...finished, result: JSON.parse(finished.stdout) };
}

/** The result of a command that has to end with this exit code. */
export async function exits(code: number, command: Promise<Answered>): Promise<Json> {
  const finished = await command;
  expect(finished.code, finished.stderr).toBe(code);
  return finished.result;
}

export const passes = (command: Promise<Answered>): Promise<Json> => exits(0, command);

/** The same for a command that was started with `-o ndjson`. */
export async function ended({ exited }: { exited: Promise<Finished> }): Promise<Answered> {
  const finished = await exited;
  return { ...finished, result: JSON.parse(finished.stdout.trim().split("\n").at(-1) || "{}").result };
}

export const codesOf = (problems: Json[]): string[] => problems.map(({ code }) => code);

const byName = (items: Json[], field: string): Record<string, string> =>
  Object.fromEntries(items.map((item) => [`${item.kind}/${item.name}`, item[field]]));

/** As `{ "Deployment/web": "updated" }`, from a result's resources or a plan's changes. */
export const actionsOf = (items: Json[]): Record<string, string> => byName(items, "action");
export const statesOf = ({ resources }: Json): Record<string, string> => byName(resources, "state");

export async function uidOf({ get }: Sandbox, reference: string): Promise<string> {
  const object = await get(reference);
  if (!object) throw new Error(`${reference} does not exist`);
  return object.metadata.uid;
}

/** The pods that are not on their way out. */
export async function livePods({ list }: Sandbox, app: string): Promise<Json[]> {
  return (await list("Pod", `app=${app}`)).filter(({ metadata }) => !metadata.deletionTimestamp);
}

export async function podUids(box: Sandbox, app = "web"): Promise<string[]> {
  return (await livePods(box, app)).map(({ metadata }): string => metadata.uid).toSorted();
}

/** The `version` that a workload or a pod was built with. */
export const versionOf = ({ spec }: Json): string => (spec.template?.spec ?? spec).containers[0].env[0].value;

export async function namesOf({ list }: Sandbox, kind: string): Promise<string[]> {
  const names = (await list(kind)).map(({ metadata }): string => metadata.name);
  return names.filter((name) => name !== "kube-root-ca.crt").toSorted();
}

export const historyOf = (box: Sandbox): Promise<Json[]> => passes(ask(box, ["history", "app"]));

export const usesConfig = (name = "settings"): object => ({ envFrom: [{ configMapRef: { name } }] });
export const usesSecret = (name = "credentials"): object => ({ envFrom: [{ secretRef: { name } }] });

/** A CRD in a group of the test's own, and a builder of its instances. No operator runs: the test writes status. */
export function widgets(
  { namespace, removeLater }: Sandbox,
  annotations?: object,
): { crd: Json; kind: string; widget: (name?: string, spec?: object, metadata?: object) => Json } {
  const group = `${namespace}.example.com`;
  const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const size = { type: "object", properties: { size: { type: "integer" } } };
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: size, status: open } } };
  removeLater(`CustomResourceDefinition/widgets.${group}`);
  return {
    crd: {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `widgets.${group}`, annotations },
      spec: {
        group,
        scope: "Namespaced",
        names: { kind: "Widget", plural: "widgets" },
        versions: [{ name: "v1", served: true, storage: true, subresources: { status: {} }, schema }],
      },
    },
    kind: `${group}/v1/Widget`,
    widget: (name = "one", spec = { size: 1 }, metadata = {}) => ({
      apiVersion: `${group}/v1`,
      kind: "Widget",
      metadata: { name, ...metadata },
      spec,
    }),
  };
}

/**
 * Runs a scenario in which something has to happen before a time limit runs out. The limit is short at first. If the
 * machine was too slow for it, `attempt` gives undefined and runs again, in a new namespace and with a longer one.
 */
export async function withShortestLimit<T>(
  { target }: Sandbox,
  attempt: (box: Sandbox, limit: string) => Promise<T | undefined>,
): Promise<T> {
  for (const limit of ["5s", "20s", "80s"]) {
    const box = await openSandbox(target);
    const outcome = await attempt(box, limit).finally(box.close);
    if (outcome !== undefined) return outcome;
  }
  throw new Error("The scenario did not fit in any time limit.");
}
