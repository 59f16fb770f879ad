import { isReady } from "../../health/pod.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import type { Result } from "../../model/result.ts";
import { textDiff } from "../../plan/diff.ts";
import { type Fields, itemsAt } from "../../util/data.ts";
import { toYaml } from "../../util/yaml-text.ts";
import { listRevisions, revisionNumbered, type WorkloadRevision } from "../../workloads/revisions.ts";
import { operate } from "../session.ts";
import { checkRevision, findWorkloads } from "./find.ts";
import type { WorkloadOptions } from "./options.ts";

export type RolloutHistoryOptions = WorkloadOptions & {
  /** Give only this one, with its template. */
  revision?: number;
};

export type RolloutRevision = {
  /** The workload, as `Deployment/web`. */
  object: string;
  namespace?: string;
  revision: number;
  /** The name of its ReplicaSet or ControllerRevision. */
  name: string;
  /** When its template was first rolled out, under whatever number. */
  time?: string;
  current: boolean;
  /** Why it is known to have failed. */
  failure?: string;
  /** By container. */
  images: Record<string, string>;
  changeCause?: string;
  pods: number;
  readyPods: number;
  template?: Fields;
  /** How the template differs from that of the revision before, as a unified diff. */
  since?: { revision: number; diff: string };
};

/** Each workload's revisions are oldest first. */
export type RolloutHistoryResult = Result & { revisions: RolloutRevision[] };

function entryOf(workload: KubeObject, revision: WorkloadRevision): RolloutRevision {
  const { number, record, template, current, failure, changeCause, pods } = revision;
  const containers = ["containers", "initContainers"].flatMap((field) => itemsAt(template, "spec", field));
  return {
    object: nameOf(workload),
    namespace: workload.metadata.namespace,
    revision: number,
    name: record.metadata.name,
    time: record.metadata.creationTimestamp,
    current,
    failure,
    images: Object.fromEntries(containers.map(({ name, image }) => [String(name), String(image)])),
    changeCause,
    pods: pods.length,
    readyPods: pods.filter(isReady).length,
  };
}

function inDetail(workload: KubeObject, revisions: readonly WorkloadRevision[], number: number): RolloutRevision {
  const revision = revisionNumbered(workload, revisions, number);
  const { template } = revision;
  const before = revisions[revisions.indexOf(revision) - 1];
  const since = before && {
    revision: before.number,
    diff: textDiff(toYaml(before.template), toYaml(template)),
  };
  return { ...entryOf(workload, revision), template, since };
}

/** Reads each workload's history from its own ReplicaSets or ControllerRevisions. */
export function rolloutHistory(options: RolloutHistoryOptions): Promise<RolloutHistoryResult> {
  return operate<{ revisions: RolloutRevision[] }>(options, { revisions: [] }, async (session) => {
    const workloads = await findWorkloads(session, options);
    checkRevision("--revision", options.revision, workloads);
    const entriesOf = async (workload: KubeObject): Promise<RolloutRevision[]> => {
      const revisions = await listRevisions(session.cluster, workload, session);
      if (options.revision) return [inDetail(workload, revisions, options.revision)];
      return revisions.map((revision) => entryOf(workload, revision));
    };
    return { outcome: "succeeded", revisions: (await Promise.all(workloads.map(entriesOf))).flat() };
  });
}
