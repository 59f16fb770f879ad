import { hasCode } from "../../kube/api-error.ts";
import { beforeWrite } from "../../kube/runtime.ts";
import { isKind } from "../../model/kinds.ts";
import { MANAGER } from "../../model/marks.ts";
import { locationOf, Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { inRelease, type ReleaseSession, storeOf, withLock } from "../../release/access.ts";
import { groupBy } from "../../util/data.ts";
import type { DeployOptions, PlanOptions } from "../options.ts";
import { type PartialResult, type Session, warnOf } from "../session.ts";
import { onFailureOf, rulesOf, waitOptionsOf } from "../validate.ts";
import { type DeployDraft, type DeployRequest, draftDeploy } from "./deploy-draft.ts";
import { type Deploying, deployLocked } from "./deploy-locked.ts";
import { type Input, loadInput } from "./input.ts";

export async function loadRelease(session: ReleaseSession, options: PlanOptions): Promise<Input> {
  const input = await loadInput(session, options, async () => (await storeOf(session)).head.generated ?? {});
  const elsewhere = input.manifests.filter(
    ({ object: { metadata } }) => options.namespace && metadata.namespace && metadata.namespace !== options.namespace,
  );
  for (const [namespace, [first, ...rest]] of groupBy(elsewhere, ({ object }) => object.metadata.namespace)) {
    const subject = rest.length > 0 ? `it and ${rest.length} more name` : "it names";
    const message = `${subject} the namespace ${namespace}, which wins over -n ${options.namespace}`;
    if (first) warnOf(session, [{ code: "other-namespace", ...locationOf(first), message }]);
  }
  return input;
}

/** Input that is already known to be bad is still dry-run, for whatever else is wrong, if the cluster lets us. */
export async function draftOrRefuse(session: ReleaseSession, request: DeployRequest): Promise<DeployDraft> {
  const { manifests, problems } = request.input;
  if (manifests.length === 0 && problems.length > 0) throw new Refusal(problems);
  try {
    return await draftDeploy(session, request);
  } catch (error) {
    const includesThem = error instanceof Refusal && problems.every((problem) => error.problems.includes(problem));
    throw problems.length === 0 || includesThem || session.signal.aborted ? error : new Refusal(problems);
  }
}

export function bringsNamespace({ namespace }: ReleaseSession, options: PlanOptions, { manifests }: Input): boolean {
  return (
    options.createNamespace === true ||
    manifests.some(({ object }) => isKind(object, "Namespace") && object.metadata.name === namespace)
  );
}

/** The lock and the record live in the namespace, so it comes first: once all that can be checked without it has been. */
async function deployIntoNewNamespace(
  session: ReleaseSession,
  request: DeployRequest,
  deploying: Deploying,
): Promise<PartialResult> {
  const { cluster, namespace } = session;
  await draftDeploy(session, { ...request, namespaceIs: "coming" });
  const object = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } };
  await cluster
    .create(TYPES.Namespace, object, { manager: MANAGER, beforeSend: beforeWrite(session) })
    .catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
  session.emit({ type: "note", message: `created the namespace ${namespace}` });
  try {
    return await withLock(session, "deploy", deploying.limits.timeout, (locked) =>
      deployLocked(locked, { ...request, namespaceIs: "new" }, deploying),
    );
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // A refusal promises that nothing was changed.
    return { outcome: "failed", problems: [...error.problems] };
  }
}

export async function deployRelease(plain: Session, options: DeployOptions): Promise<PartialResult> {
  const session = inRelease(plain, options.release);
  const deploying = {
    message: options.message,
    limits: waitOptionsOf(options),
    onFailure: onFailureOf(options.onFailure),
  };

  const input = await loadRelease(session, options);
  const request: DeployRequest = {
    input,
    rules: rulesOf(options),
    willRun: true,
  };
  const mayCreate = bringsNamespace(session, options, input);
  if (input.problems.length > 0)
    await draftOrRefuse(session, { ...request, namespaceIs: mayCreate ? "coming" : undefined });

  let wasLocked = false;
  try {
    return await withLock(session, "deploy", deploying.limits.timeout, (locked) => {
      wasLocked = true;
      return deployLocked(locked, request, deploying);
    });
  } catch (error) {
    const lacksNamespace = !wasLocked && error instanceof Refusal && error.problems[0]?.code === "namespace-missing";
    if (!lacksNamespace || !mayCreate) throw error;
    return deployIntoNewNamespace(session, request, deploying);
  }
}
