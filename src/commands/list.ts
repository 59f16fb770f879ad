import { healthIn } from "../health/findings/verdict.ts";
import { warnOf } from "../kube/runtime.ts";
import { isWorkload } from "../model/kinds.ts";
import { releaseMarkOf } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { Result, Revision } from "../model/result.ts";
import type { ReleaseStatus } from "../model/status-report.ts";
import { publicRevision } from "../release/revisions.ts";
import { groupBy } from "../util/data.ts";
import type { ClusterOptions } from "./options.ts";
import { operate } from "./session.ts";
import { checkNamespace } from "./status.ts";
import { listReader } from "./status/readers.ts";
import { type FoundRelease, markFor, releasesOf } from "./status/releases.ts";
import { examine, type Examined } from "./status/report.ts";
import { readStatusSnapshot, type StatusSnapshot } from "./status/snapshot.ts";

export type ListOptions = ClusterOptions & { allNamespaces?: boolean };

export type ListedRelease = Pick<ReleaseStatus, "name" | "namespace" | "held" | "freeze" | "lock"> & {
  /** The latest revision. Absent when the record cannot be read. */
  latest?: Revision;
  /** `unhealthy` when `status` finds an error or a workload is gone, and `unknown` when it cannot see every object. */
  health: "healthy" | "progressing" | "unhealthy" | "unknown";
  /** Absent when not every object could be compared. */
  drifted?: boolean;
};

/** `unlisted` has the kinds that the account may not list. */
export type ListResult = Result & { list: ListedRelease[]; unlisted: string[] };

function healthOf(
  objects: readonly KubeObject[],
  record: FoundRelease | undefined,
  { snapshot, found }: Examined,
): ListedRelease["health"] {
  const hasError = objects.some((object) => found.get(object)?.some(({ severity }) => severity === "error"));
  const lacksWorkload = record?.drift?.some(({ recorded, drifted }) => !drifted && isWorkload(recorded));
  if (hasError || lacksWorkload || record?.damage) return "unhealthy";
  if (objects.some((object) => healthIn(object, snapshot).state === "waiting")) return "progressing";
  return record?.wasRead ? "healthy" : "unknown";
}

function listOf(live: StatusSnapshot, namespace: string | undefined): ListedRelease[] {
  const examined = examine(live, { namespace });
  const { snapshot, members, found } = examined;
  const shown = groupBy(found.keys(), releaseMarkOf);
  const records = new Map(live.records.map((record) => [markFor(record.id), record]));
  // An object that a deleted release has left still has its mark, so marks count only where records cannot be read.
  const isRelease = (release: ReleaseStatus): boolean =>
    records.has(markFor(release)) ||
    ((namespace ?? release.namespace) === release.namespace && !live.isListed("Secret", release.namespace));
  return releasesOf(live.records, members, snapshot)
    .filter(isRelease)
    .map((release) => {
      const { name, namespace: home, held, freeze, lock } = release;
      const record = records.get(markFor(release));
      const latest = record?.head?.revisions.at(-1);
      return {
        name,
        namespace: home,
        latest: latest && publicRevision(latest),
        health: healthOf(shown.get(markFor(release)) ?? [], record, examined),
        drifted: record?.drift && record.drift.length > 0,
        held,
        freeze,
        lock,
      };
    });
}

/** The releases of a namespace or the cluster, each with its state. It makes one request for each kind, and only reads. */
export function list(options: ListOptions = {}): Promise<ListResult> {
  return operate<Omit<ListResult, keyof Result>>(options, { list: [], unlisted: [] }, async (session) => {
    const namespace = options.allNamespaces ? undefined : session.namespace;
    const live = await readStatusSnapshot(session, listReader(session), { namespace, wholeReleases: true });
    if (!["Secret", "Deployment", "Service"].some((kind) => live.isListed(kind, namespace))) {
      const message = `this account may not list Secrets, which hold the records of releases, in ${namespace ? `the namespace ${namespace}` : "all namespaces"}`;
      throw new Refusal({ code: "forbidden", message, hint: namespace ? undefined : "Name one namespace with -n." });
    }
    if (namespace && live.objects.length === 0) await checkNamespace(session);
    warnOf(
      session,
      live.records.flatMap(({ id, damage }) => (damage ? [{ ...damage, namespace: id.namespace }] : [])),
    );
    return { outcome: "succeeded", namespace, list: listOf(live, namespace), unlisted: live.unlisted };
  });
}
