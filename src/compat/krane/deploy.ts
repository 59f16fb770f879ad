// krane's deploy and global-deploy, as one group for the engine.
import type { Allowances, OnFailure } from "../../commands/options.ts";
import { operate, type PartialResult, type Session, warnOf } from "../../commands/session.ts";
import { millisecondsOf, onFailureOf, waitOptionsOf } from "../../commands/validate.ts";
import { pauseAll } from "../../engine/pause.ts";
import { runGroup } from "../../engine/run.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import type { Result } from "../../model/result.ts";
import { needs } from "../../plan/permissions.ts";
import type { ApplyPolicy } from "../../plan/types.ts";
import { inRelease, withLock } from "../../release/access.ts";
import { digestOf } from "../../util/json.ts";
import { draftKraneGroup } from "./draft.ts";
import { isEjson } from "./files.ts";
import { goBack } from "./go-back.ts";
import { filesToDeploy, type InputRequest, loadKraneInput } from "./input.ts";
import { EJSON_KEYS } from "./marks.ts";
import { type KraneOptions, requireNamespace } from "./options.ts";
import type { KraneGroup } from "./order.ts";
import { isPrunable } from "./removals.ts";

export type KraneDeployOptions = KraneOptions &
  InputRequest &
  Pick<Allowances, "prune" | "pruneData" | "adopt"> & {
    protectedNamespaces?: readonly string[];
    /** Unlike a release's, its default is `keep`. */
    onFailure?: OnFailure;
  };

const JOB_PASSES_AFTER = 5000;

function checkProtection(session: Session, { prune, protectedNamespaces = [] }: KraneDeployOptions): void {
  if (!protectedNamespaces.includes(session.namespace)) return;
  const message = `${session.namespace} is a protected namespace`;
  if (prune === false) return warnOf(session, [{ code: "protected-namespace", message }]);
  const hint = "Give --no-prune, or a --protected-namespaces list without it.";
  throw new Refusal({ code: "protected-namespace", message: `${message}, and this deploy would prune in it`, hint });
}

async function hasEjsonKeys(session: Session): Promise<boolean> {
  const address = { type: TYPES.Secret, namespace: session.namespace, name: "ejson-keys" };
  const keys = await ifAllowed(session.cluster.get(address, session));
  if (!keys || !isPrunable(keys)) return keys !== undefined;
  throw new Refusal({
    code: "prunable-keys",
    object: EJSON_KEYS,
    message: "it was made by kubectl apply, which marks an object for pruning",
    hint: `Remove the mark: kubectl annotate -n ${session.namespace} secret ejson-keys kubectl.kubernetes.io/last-applied-configuration-`,
  });
}

/** Deploys with one selector take turns. krane needs no right to Leases, so an account without it goes on unlocked. */
async function inTurn(
  session: Session,
  { global, selector = {}, timeout }: KraneDeployOptions,
  body: (locked: Session) => Promise<PartialResult>,
): Promise<PartialResult> {
  const rights = needs(["get", "create", "update", "delete"], TYPES.Lease, session.namespace);
  if ((await session.cluster.denied(rights, session)).length > 0) {
    const message = `this account may not use Leases in ${session.namespace}, so another deploy could run at the same time`;
    warnOf(session, [{ code: "not-locked", message }]);
    return body(session);
  }
  // No release has a dot in its name.
  const scope = inRelease(session, `krane.${digestOf([global === true, selector])}`);
  return withLock(scope, "krane deploy", millisecondsOf("--global-timeout", timeout), body);
}

async function runKraneGroup(
  session: Session,
  group: KraneGroup,
  rules: ApplyPolicy,
  options: KraneDeployOptions,
): Promise<PartialResult> {
  const onFailure = onFailureOf(options.onFailure ?? "keep");
  const { policy, ...given } = waitOptionsOf(options);
  const limits = { ...given, policy: { ...policy, jobPassesAfter: JOB_PASSES_AFTER } };
  options.onMilestone?.({ type: "counted", what: "priority_resources", count: group.predeployed });
  const writes = group.changes.filter(({ action }) => action !== "unchanged").length;
  session.emit({ type: "planned", writes, unchanged: group.changes.length - writes });

  const result = await runGroup(session, group, { rules, limits: { ...limits, waitForAll: onFailure === "keep" } });
  const { outcome, resources, problems, pausable, noRollbackReason } = result;
  const ended = { outcome, resources, problems };
  if (onFailure === "keep" || (outcome !== "failed" && outcome !== "timed-out")) return ended;
  if (onFailure === "pause") return noRollbackReason ? ended : { ...ended, paused: await pauseAll(session, pausable) };
  return { ...ended, rollback: await goBack(session, group, result, limits) };
}

export function kraneDeploy(options: KraneDeployOptions): Promise<Result> {
  const { global, wait, prune, pruneData, adopt, onMilestone } = options;
  // kubectl's apply wins over every other writer, and pipelines count on it.
  const rules: ApplyPolicy = { wait, prune, pruneData, adopt, forceConflicts: true };
  // A global deploy needs a namespace only for its lock, which must be the same for everyone.
  const namespace = global ? "default" : options.namespace;
  let kinds = new Set<string>();
  const onEvent = (event: TiderunEvent): void => {
    // Pruning lists every kind, and that some are deprecated matters only to those who deploy them.
    const isServers = event.type === "warning" && event.warning.code === "server-warning";
    const deprecated = isServers ? /^\S+ (\w+) is deprecated/.exec(event.warning.message)?.[1] : undefined;
    if (deprecated === undefined || kinds.has(deprecated)) options.onEvent?.(event);
  };

  onMilestone?.({ type: "preparing", step: "validate_configuration" });
  return operate({ ...options, namespace, onEvent }, {}, async (session) => {
    if (!global) {
      onMilestone?.({ type: "namespace", labels: await requireNamespace(session) });
      checkProtection(session, options);
    }
    const files = await filesToDeploy(session, options);
    const lacksEjson = !global && prune !== false && (await hasEjsonKeys(session)) && !files.some(isEjson);

    onMilestone?.({ type: "preparing", step: "discover_resources" });
    const input = await loadKraneInput(session, files, options);
    kinds = new Set(input.desired.map(({ object }) => object.kind));
    onMilestone?.({ type: "counted", what: "discover_resources", count: input.desired.length });
    if (input.desired.length === 0) {
      if (input.problems.length > 0) throw new Refusal(input.problems);
      warnOf(session, [{ code: "no-objects", message: "There is nothing to deploy, so nothing is pruned either" }]);
      return { outcome: "succeeded" };
    }
    return inTurn(session, options, async (locked) => {
      const group = await draftKraneGroup(locked, input, rules, { ...options, lacksEjson });
      return runKraneGroup(locked, group, rules, options);
    });
  });
}
