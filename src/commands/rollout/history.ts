import { isReady } from "../../health/pod.ts";
import { isKind } from "../../model/kinds.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import type { Redactor } from "../../model/redact.ts";
import type { Result } from "../../model/result.ts";
import { textDiff } from "../../plan/diff.ts";
import { encryptedTest, objectMasker } from "../../plan/mask-object.ts";
import { type Fields, fieldsAt, itemsAt, withValue } from "../../util/data.ts";
import { toYaml } from "../../util/yaml-text.ts";
import { listRevisions, revisionNumbered, type WorkloadRevision } from "../../workloads/revisions.ts";
import { operate } from "../session.ts";
import { checkRevision, findWorkloads } from "./find.ts";
import type { WorkloadOptions } from "./options.ts";

export type RolloutHistoryOptions = WorkloadOptions & {
  /** Give only this one, with its template. */
  revision?: number;
  /** Also give the object of each revision, in `manifests`. */
  withManifests?: boolean;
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
export type RolloutHistoryResult = Result & {
  revisions: RolloutRevision[];
  /** As kubectl gives them: a Deployment's ReplicaSets, or else the workload as it would be with each template. */
  manifests?: KubeObject[];
  /** Those that `manifests` lacks, because they hold a value that SOPS had encrypted. */
  omitted?: string[];
};

function entryOf(workload: KubeObject, revision: WorkloadRevision, { text: mask }: Redactor): RolloutRevision {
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
    images: Object.fromEntries(containers.map(({ name, image }) => [String(name), mask(String(image))])),
    changeCause: changeCause && mask(changeCause),
    pods: pods.length,
    readyPods: pods.filter(isReady).length,
  };
}

function inDetail(
  workload: KubeObject,
  revisions: readonly WorkloadRevision[],
  revision: WorkloadRevision,
  redactor: Redactor,
): RolloutRevision {
  const masker = objectMasker(redactor);
  const masked = (one: WorkloadRevision): Fields => fieldsAt(masker({ ...workload, spec: one.template }), "spec");
  const template = masked(revision);
  const before = revisions[revisions.indexOf(revision) - 1];
  const since = before && {
    revision: before.number,
    diff: textDiff(toYaml(masked(before)), toYaml(template)),
  };
  return { ...entryOf(workload, revision, redactor), template, since };
}

function manifestOf(workload: KubeObject, { record, template }: WorkloadRevision): KubeObject {
  const object = isKind(record, "ReplicaSet.apps") ? record : withValue(workload, ["spec", "template"], template);
  return withValue(object, ["metadata", "managedFields"], undefined);
}

/** Reads each workload's history from its own ReplicaSets or ControllerRevisions. */
export function rolloutHistory(options: RolloutHistoryOptions): Promise<RolloutHistoryResult> {
  return operate<Pick<RolloutHistoryResult, "revisions" | "manifests" | "omitted">>(
    options,
    { revisions: [] },
    async (session) => {
      const { workloads } = await findWorkloads(session, options);
      checkRevision("--revision", options.revision, workloads);
      const { revision: wanted, withManifests } = options;
      const historyOf = async (workload: KubeObject): Promise<{ entry: RolloutRevision; manifest: KubeObject }[]> => {
        const revisions = await listRevisions(session.cluster, workload, session);
        return (wanted ? [revisionNumbered(workload, revisions, wanted)] : revisions).map((revision) => ({
          entry: wanted
            ? inDetail(workload, revisions, revision, session.redactor)
            : entryOf(workload, revision, session.redactor),
          manifest: manifestOf(workload, revision),
        }));
      };
      const holdsEncrypted = encryptedTest(session.redactor);
      const all = (await Promise.all(workloads.map(historyOf))).flat();
      const manifests = withManifests ? all.map(({ manifest }) => manifest) : [];
      const omitted = manifests.filter(holdsEncrypted).map(nameOf);
      return {
        outcome: "succeeded",
        revisions: all.map(({ entry }) => entry),
        ...(withManifests && { manifests: manifests.filter((one) => !holdsEncrypted(one)) }),
        ...(omitted.length > 0 && { omitted }),
      };
    },
  );
}
