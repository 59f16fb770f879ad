// krane's deploy and global-deploy, through the pipeline.
import { operate, type PartialResult } from "../../commands/session.ts";
import { millisecondsOf } from "../../commands/validate.ts";
import { runPipeline } from "../../engine/pipeline.ts";
import { definitionsOf } from "../../engine/read.ts";
import { resultOf } from "../../engine/result.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import type { Result } from "../../model/result.ts";
import { inRelease, lockPermissions, withLock } from "../../release/access.ts";
import { digestOf } from "../../util/json.ts";
import { isEjson } from "./files.ts";
import { filesToDeploy, type InputRequest, loadKraneInput } from "./input.ts";
import { EJSON_KEYS } from "./marks.ts";
import { requireNamespace } from "./options.ts";
import { phasesOf } from "./phases.ts";
import { kraneProfile, type KraneProfileOptions } from "./profile.ts";
import { isPrunable } from "./removals.ts";

export type KraneDeployOptions = KraneProfileOptions & InputRequest & { protectedNamespaces?: readonly string[] };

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
  // No release has a dot in its name.
  const scope = inRelease(session, `krane.${digestOf([global === true, selector])}`);
  if ((await session.cluster.denied(lockPermissions(scope.release), session)).length > 0) {
    const message = `this account may not use Leases in ${session.namespace}, so another deploy could run at the same time`;
    warnOf(session, [{ code: "not-locked", message }]);
    return body(session);
  }
  return withLock(scope, "krane deploy", millisecondsOf("--global-timeout", timeout), body);
}

export function kraneDeploy(options: KraneDeployOptions): Promise<Result> {
  const { global, prune, onMilestone } = options;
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
      onMilestone?.({ type: "preparing", step: "initial_status" });
      const { desired, problems } = input;
      const facts = {
        desired,
        definitions: await definitionsOf(locked, desired),
        lacksEjson,
        isWhole: problems.length === 0,
      };
      const phases = phasesOf(locked, global ? undefined : facts.definitions, options);
      const profile = kraneProfile(locked, facts, options);
      const result = resultOf(
        await runPipeline(
          { ...locked, emit: phases.emit },
          { manifests: desired, resolved: Promise.resolve(input) },
          { ...profile, revisers: [...profile.revisers, phases.count] },
        ),
      );
      if (result.outcome === "succeeded") phases.beginMain();
      return result;
    });
  });
}
