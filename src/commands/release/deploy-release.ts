// `deploy` and `plan`: from files to the pipeline, with the release's lock and namespace around it.

import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { otherNamespacesCheck } from "../../engine/checks/namespaces.ts";
import { type Mode, runPipeline } from "../../engine/pipeline.ts";
import type { Input, Profile } from "../../engine/profile.ts";
import { resolveInCluster } from "../../engine/resolve.ts";
import { type PipelineResult, resultOf } from "../../engine/result.ts";
import { judgingOf } from "../../health/checked-judging.ts";
import { unmatchedRules } from "../../health/rules.ts";
import { hasCode } from "../../kube/api-error.ts";
import { beforeWrite, type Session, warnOf } from "../../kube/runtime.ts";
import { isKind } from "../../model/kinds.ts";
import { CREATED_FOR, MANAGER } from "../../model/marks.ts";
import { locationOf, Refusal, refuseIfAny } from "../../model/problem.ts";
import type { Batch, Head } from "../../model/record.ts";
import { TYPES } from "../../model/resource-type.ts";
import { isChanging } from "../../plan/changes.ts";
import { targetProblems } from "../../plan/check-targets.ts";
import { inRelease, type ReleaseSession, storeOf, withLock } from "../../release/access.ts";
import { authorOf } from "../../release/author.ts";
import { settledAt } from "../../release/batches.ts";
import { deployLedger } from "../../release/deploy-ledger.ts";
import { recordOf } from "../../release/record.ts";
import type { Store } from "../../release/store.ts";
import type { Snapshot } from "../../sources/options.ts";
import { groupBy } from "../../util/data.ts";
import { checkedOf, checkLockRights, checkNamespaceRights } from "../environments/checked.ts";
import { memberOf } from "../environments/member.ts";
import type { DeployOptions, PlanOptions, SavePlanOptions } from "../options.ts";
import { deployProfile } from "../profile.ts";
import type { PartialResult } from "../session.ts";
import { checkHistoryMax, onFailureOf, waitOptionsOf } from "../validate.ts";
import { announced } from "./announce.ts";
import type { Approval } from "./approval.ts";
import { chartTargetOf } from "./chart-target.ts";
import { takingOverFromHelm } from "./from-helm.ts";
import { type LoadedInput, loadInput, withGivenFiles } from "./input.ts";

/** A deploy's manifests, and the check of the plan that was approved for them. */
export type ReleaseInput = LoadedInput & { approval?: Approval };

/** `store` is the record that the plan was made with. */
export type DeployRun = PipelineResult & { store: Store };

/** `earlier` has what an earlier load has read. */
export async function loadRelease(
  session: ReleaseSession,
  given: PlanOptions & SavePlanOptions,
  earlier?: Snapshot,
): Promise<ReleaseInput> {
  const planFiles = [given.plan, given.save].filter((path) => typeof path === "string");
  const options = { ...given, ignoredFiles: [...(given.ignoredFiles ?? []), ...planFiles] };
  const judging = await judgingOf(options);
  let seen: Promise<Head> | undefined;
  const readHead = (): Promise<Head> => (seen ??= storeOf(session).then(({ head }) => head));
  const member = memberOf(options);
  const hasCharts = Boolean(options.charts?.length);
  const snapshot = earlier ?? member?.snapshot ?? (hasCharts ? new Map() : undefined);
  const input = await loadInput(session, options, {
    generated: async () => (await readHead()).generated ?? {},
    releaseName: session.release.name,
    target: chartTargetOf(session, readHead, options.adopt),
    snapshot,
    keepsCharts: member !== undefined,
  });
  if (snapshot) {
    const isCurrent = async ({ revisions }: Head): Promise<boolean> => {
      // An environment may wait long for its turn, and a chart must look up what its cluster has by then.
      if (hasCharts && member) return false;
      return (!hasCharts && !seen) || isDeepStrictEqual(revisions, (await readHead()).revisions);
    };
    input.refresh = async (head) => ((await isCurrent(head)) ? undefined : loadRelease(session, given, snapshot));
  }
  const elsewhere = input.manifests.filter(
    ({ object: { metadata } }) => options.namespace && metadata.namespace && metadata.namespace !== options.namespace,
  );
  for (const [namespace, [first, ...rest]] of groupBy(elsewhere, ({ object }) => object.metadata.namespace)) {
    const subject = rest.length > 0 ? `it and ${rest.length} more name` : "it names";
    const message = `${subject} the namespace ${namespace}, which wins over -n ${options.namespace}`;
    if (first) warnOf(session, [{ code: "other-namespace", ...locationOf(first), message }]);
  }
  const isWhole = input.problems.length === 0;
  if (isWhole) warnOf(session, unmatchedRules(judging?.health ?? [], input.manifests));
  const problems = isWhole ? targetProblems(judging?.checks ?? [], input.manifests, session.namespace) : input.problems;
  const loaded = await withGivenFiles({ ...input, problems, judging }, options.files);
  if (options.plan === undefined) return loaded;
  const { approvalOf } = await import("./approval.ts");
  return { ...loaded, approval: await approvalOf(session, options.plan, loaded, options) };
}

async function runDeploy(
  session: ReleaseSession,
  given: ReleaseInput,
  options: DeployOptions & { batch?: Batch },
  mode: Mode,
): Promise<DeployRun> {
  const store = storeOf(session, "release");
  const opening = store.then(recordOf);
  // A deploy that held the lock before us may have made the very password that a chart looks up.
  const fresh = mode === "run" && given.refresh ? await given.refresh((await opening).head) : undefined;
  const input = fresh ? { ...given, ...fresh, resolved: undefined } : given;
  const ledger = deployLedger(session, opening, {
    author: mode === "run" ? authorOf(session, options.message) : undefined,
    judging: input.judging,
    charts: input.charts,
    encrypted: input.encrypted,
    hooks: input.hooks,
    historyMax: options.historyMax,
    batch: options.batch,
    skipChecks: options.skipChecks,
    noPrune: options.prune === false,
    onFreeze: { isPlan: mode === "preview", ignoreFreeze: options.ignoreFreeze, mayIgnore: true },
  });
  const profile = deployProfile(ledger, options);
  const checks = [...profile.checks, ...(options.namespace ? [otherNamespacesCheck] : [])];
  const approve = input.approval?.(store);
  const run = (own: Profile): Promise<PipelineResult> => runPipeline(session, { ...input, approve }, own, mode);
  return {
    ...(await takingOverFromHelm(session, opening, input.charts, { ...profile, checks }, run)),
    store: await store,
  };
}

function hasNamespace({ namespace }: ReleaseSession, { manifests }: Input): boolean {
  return manifests.some(({ object }) => isKind(object, "Namespace") && object.metadata.name === namespace);
}

function bringsNamespace(session: ReleaseSession, options: PlanOptions, input: Input): boolean {
  return options.createNamespace === true || hasNamespace(session, input);
}

/** Checks a deploy, with no lock. Input that is known to be bad is still dry-run, for whatever else is wrong. */
export async function checkDeploy(
  session: ReleaseSession,
  input: ReleaseInput,
  options: PlanOptions,
  mode: Mode,
): Promise<DeployRun> {
  const { manifests, problems } = input;
  if (manifests.length === 0) refuseIfAny(problems);
  try {
    const namespaceIs = bringsNamespace(session, options, input) ? "coming" : undefined;
    return await runDeploy(session, { ...input, namespaceIs }, options, mode);
  } catch (error) {
    const includesThem = error instanceof Refusal && problems.every((problem) => error.problems.includes(problem));
    throw problems.length === 0 || includesThem || session.signal.aborted ? error : new Refusal(problems);
  }
}

/** Creates the release's namespace. If the manifests lack it, a mark tells `delete` that it came with the release. */
async function createNamespace(session: ReleaseSession, input: Input): Promise<void> {
  const { cluster, namespace } = session;
  const annotations = hasNamespace(session, input) ? undefined : { [CREATED_FOR]: session.release.name };
  const object = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, annotations } };
  await cluster
    .create(TYPES.Namespace, object, { manager: MANAGER, beforeSend: beforeWrite(session) })
    .catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
  session.emit({ type: "note", message: `created the namespace ${namespace}` });
}

/** In one of several environments: checks the deploy, and then waits until it may begin. */
async function awaitTurn(
  session: ReleaseSession,
  input: ReleaseInput,
  options: DeployOptions,
): Promise<Batch | undefined> {
  const member = memberOf(options);
  if (!member?.awaitTurn) return undefined;
  const { plan, attempt, store } = await checkDeploy(session, input, options, "check");
  if (!Object.values(plan.changes).some(isChanging)) await checkLockRights(session);
  if (!store.exists && bringsNamespace(session, options, input)) await checkNamespaceRights(session);
  const isDue = !attempt.reused && (attempt.revision ?? 0) > settledAt(store.head.revisions);
  return member.awaitTurn(await checkedOf(session, store, isDue));
}

export async function deployRelease(plain: Session, options: DeployOptions): Promise<PartialResult> {
  const session = inRelease(plain, options.release);
  const { timeout } = waitOptionsOf(options);
  onFailureOf(options.onFailure);
  checkHistoryMax(options.historyMax);
  const input = await loadRelease(session, options);
  if (input.problems.length > 0) await checkDeploy(session, input, options, "check");
  const batch = await awaitTurn(session, input, options);

  // Resolving a large release takes about as long as the round trip for the lock, so the two overlap.
  const resolved = nextTurn().then(() => resolveInCluster(session, input));
  // The pipeline awaits it, and meets its error.
  resolved.catch(() => undefined);
  let wasLocked = false;
  const deployLocked = (namespaceIs?: "new"): Promise<PartialResult> =>
    withLock(session, "deploy", timeout, async (locked) => {
      wasLocked = true;
      const result = await runDeploy(locked, { ...input, resolved, namespaceIs }, { ...options, batch }, "run");
      return resultOf(announced(locked, { command: "deploy", message: options.message }, result));
    });
  try {
    return await deployLocked();
  } catch (error) {
    const lacksNamespace = !wasLocked && error instanceof Refusal && error.problems[0]?.code === "namespace-missing";
    if (!lacksNamespace || !bringsNamespace(session, options, input)) throw error;
  }

  // The lock and the record live in the namespace, so it comes first: once all that can be checked without it has been.
  await checkDeploy(session, input, options, "check");
  await createNamespace(session, input);
  try {
    return await deployLocked("new");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // A refusal promises that nothing was changed.
    return { outcome: "failed", problems: [...error.problems] };
  }
}
