import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../kube/api-error.ts";
import type { Session } from "../kube/runtime.ts";
import { Refusal } from "../model/problem.ts";
import { encryptedOnly, type Redactor } from "../model/redact.ts";
import { TYPES } from "../model/resource-type.ts";
import type { Result } from "../model/result.ts";
import type { StatusReport } from "../model/status-report.ts";
import { sleep } from "../util/clock.ts";
import { memberOf } from "./environments/member.ts";
import type { ClusterOptions } from "./options.ts";
import { operate } from "./session.ts";
import { encryptedLearner } from "./status/encrypted.ts";
import { listReader, type Reader, watchReader } from "./status/readers.ts";
import { reportOf } from "./status/report.ts";
import { readStatusSnapshot, type StatusScope } from "./status/snapshot.ts";

export type StatusOptions = ClusterOptions & {
  release?: string;
  allNamespaces?: boolean;
  /** Keeps watching until `signal` aborts. The first report, and each that differs from the last, is a `status` event. */
  watch?: boolean;
};

/** The result of `status`. `outcome` says whether the cluster could be read, and `findings` what is wrong there. */
export type StatusResult = Result & StatusReport;

const BLANK: StatusReport = {
  releases: [],
  tree: { exposed: [], jobs: [], unexposed: [], others: [] },
  findings: [],
  unlisted: [],
};
/** How long to gather changes into one report. A rollout changes many objects at once. */
const GATHER_FOR = 250;
/** How often to rebuild the report with no change. Time alone changes it, as when a restart stops being recent. */
const REFRESH_EVERY = 10_000;

/** Refuses a namespace that does not exist. A mistyped one would otherwise look healthy. */
export async function checkNamespace({ cluster, namespace, signal }: Session): Promise<void> {
  try {
    if (await cluster.get({ type: TYPES.Namespace, name: namespace }, { signal })) return;
  } catch (error) {
    if (hasCode(error, 403)) return;
    throw error;
  }
  const message = `the namespace ${namespace} does not exist`;
  throw new Refusal({ code: "namespace-missing", message, hint: "Check -n and --context." });
}

/** Gives a function that reads the report as it is now. Its first call refuses a scope that does not exist. */
function reporter(session: Session, read: Reader, scope: StatusScope, shared?: Redactor): () => Promise<StatusReport> {
  const place = scope.namespace ? `the namespace ${scope.namespace}` : "all namespaces";
  const learnEncrypted = encryptedLearner(session, scope);
  let isFirst = true;
  return async () => {
    const snapshot = await readStatusSnapshot(session, read, scope);
    if (!["Pod", "Deployment", "Service"].some((kind) => snapshot.isListed(kind, scope.namespace))) {
      const message = `this account may not list these in ${place}: ${snapshot.unlisted.join(", ")}`;
      throw new Refusal({ code: "forbidden", message, hint: "The cluster role view is enough for a status." });
    }
    await learnEncrypted(snapshot);
    // Each report gets a new redactor, so that a long watch does not pile up Secret values.
    const report = reportOf(snapshot, scope, encryptedOnly(session.redactor, shared));
    if (isFirst && scope.namespace && snapshot.objects.length === 0) await checkNamespace(session);
    if (isFirst && scope.release && report.releases.length === 0) {
      const message = `there is no release ${scope.release} in ${place}`;
      throw new Refusal({ code: "release-not-found", message, hint: "Leave the name out to see what is there." });
    }
    isFirst = false;
    return report;
  };
}

/** Emits a report for each change. Resolves to the last one once the signal aborts. */
async function keepWatching(session: Session, scope: StatusScope): Promise<StatusReport> {
  let dueAt = 0;
  const read = watchReader(session, () => (dueAt = 0));
  const readReport = reporter(session, read, scope);
  let last: StatusReport | undefined;
  try {
    for (;;) {
      if (dueAt <= session.clock.now()) {
        dueAt = session.clock.now() + REFRESH_EVERY;
        const report = await readReport();
        if (!isDeepStrictEqual(report, last)) session.emit({ type: "status", report });
        last = report;
      }
      await sleep(session.clock, GATHER_FOR, session.signal);
    }
  } catch (error) {
    if (last && session.signal.aborted) return last;
    throw error;
  }
}

/** How a release, a namespace or the cluster fits together, and what is wrong in it. It only reads. */
export function status(options: StatusOptions = {}): Promise<StatusResult> {
  const { release, allNamespaces, watch } = options;
  return operate<StatusReport>(options, BLANK, async (session) => {
    if (allNamespaces && release !== undefined) {
      const hint = "Name its namespace with -n, or leave the release out.";
      throw new Refusal({ code: "usage", message: "a release is in one namespace, so it does not go with -A", hint });
    }
    const scope = { release, namespace: allNamespaces ? undefined : session.namespace };
    const { namespace } = scope;
    if (watch) return { outcome: "interrupted", namespace, ...(await keepWatching(session, scope)) };
    const readReport = reporter(session, listReader(session), scope, memberOf(options)?.redactor);
    return { outcome: "succeeded", namespace, ...(await readReport()) };
  });
}
