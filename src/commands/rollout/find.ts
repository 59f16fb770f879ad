import type { Session } from "../../kube/runtime.ts";
import { idOf, type KubeObject, type Manifest, nameOf } from "../../model/object.ts";
import { misuse, Refusal, refuseIfAny } from "../../model/problem.ts";
import type { Permission, ResourceType } from "../../model/resource-type.ts";
import { forbiddenProblems } from "../../plan/permissions.ts";
import { readReleasesBehind, type RuleOf } from "../../release/behind.ts";
import { uniqueBy } from "../../util/data.ts";
import type { WatchedObject } from "../../watch/cache.ts";
import { resolveTargets } from "../../workloads/targets.ts";
import { workloadTypeOf } from "../../workloads/workload.ts";
import type { WorkloadOptions } from "./options.ts";

async function manifestsIn(session: Session, options: WorkloadOptions): Promise<Manifest[] | undefined> {
  const { files, recursive, kustomize, objects, stdin } = options;
  if (!files && !kustomize && !objects) return undefined;
  const { loadManifests } = await import("../../sources/load.ts");
  const { manifests, problems } = await loadManifests({ files, recursive, kustomize, objects, stdin }, session);
  refuseIfAny(problems);
  return manifests;
}

/** The workloads that a command is about, and the health rules that their releases have for them. */
export type Found = { workloads: KubeObject[]; ruleOf: RuleOf };

export async function findWorkloads(
  session: Session,
  options: WorkloadOptions,
  types?: readonly ResourceType[],
): Promise<Found> {
  const { targets: words, selector, all } = options;
  const targets = { words, selector, all, types, manifests: await manifestsIn(session, options) };
  const scope = { namespace: session.namespace, explicit: options.namespace !== undefined };
  const workloads = await resolveTargets(session.cluster, targets, scope, session);
  return { workloads, ruleOf: await readReleasesBehind(session, workloads) };
}

/** Each workload counts its revisions by itself, so one number means nothing across several. */
export function checkRevision(flag: string, revision: number | undefined, workloads: readonly KubeObject[]): void {
  if (!revision) return;
  if (!Number.isInteger(revision) || revision < 0) {
    throw new Refusal({ code: "usage", message: `${flag} is ${revision}, and must be a whole number` });
  }
  if (workloads.length === 1) return;
  const message = `${flag} goes with one workload, and the targets are ${workloads.map(nameOf).join(", ")}`;
  throw misuse(message);
}

export function watchedObjectOf(workload: KubeObject): WatchedObject {
  return { manifest: workload, type: workloadTypeOf(idOf(workload)) };
}

export async function requirePermissions(session: Session, permissions: readonly Permission[]): Promise<void> {
  const distinct = uniqueBy(permissions, (permission) => JSON.stringify(permission));
  refuseIfAny(forbiddenProblems(await session.cluster.denied(distinct, session)));
}
