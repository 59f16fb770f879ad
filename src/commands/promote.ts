// The two ways to end a held blue-green deploy. Both go by the record, so they work from any machine.
import { isKind } from "../model/kinds.ts";
import { ACTIVE, PREVIEW_OF } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { StoredRevision } from "../model/record.ts";
import { secretValuesOf } from "../model/redact.ts";
import type { Result } from "../model/result.ts";
import type { ApplyPolicy } from "../plan/types.ts";
import { existingStoreOf, inRelease, type ReleaseSession, withLock } from "../release/access.ts";
import { isUnfinished } from "../release/revisions.ts";
import type { Store } from "../release/store.ts";
import { isVersioned, selectsPodsOf } from "../strategies/blue-green/switches.ts";
import type { AbortOptions, PromoteOptions } from "./options.ts";
import { deployLocked } from "./release/deploy-locked.ts";
import { type Draft, removalsOf } from "./release/draft.ts";
import { execute } from "./release/execute.ts";
import { draftRestoration } from "./release/restore.ts";
import { surveyRelease } from "./release/situation.ts";
import { operate } from "./session.ts";
import { onFailureOf, rulesOf, waitOptionsOf } from "./validate.ts";

/** A promotion or an abort that was cut short leaves its revision unfinished, and can be run again. */
async function heldIn(store: Store, action: string): Promise<StoredRevision> {
  const latest = store.head.revisions.at(-1);
  if (latest?.outcome === "held") return latest;
  if (
    latest &&
    isUnfinished(latest) &&
    latest.restores === undefined &&
    (await store.contentsOf(latest)).manifests.some(({ object }) => isVersioned(object))
  )
    return latest;
  const message = `there is no held deploy to ${action}${latest ? `: revision ${latest.revision} ended as ${latest.outcome}` : ""}`;
  throw new Refusal({ code: "not-held", message, hint: "A blue-green deploy is held by --no-promote." });
}

/** Verifies the held version again, switches traffic to it, and removes the old one. */
export function promote(options: PromoteOptions): Promise<Result> {
  return operate(options, {}, (plain) => {
    const deploying = { limits: waitOptionsOf(options), onFailure: onFailureOf(options.onFailure) };
    return withLock(inRelease(plain, options.release), "promote", deploying.limits.timeout, async (session) => {
      const store = await existingStoreOf(session);
      const resumes = await heldIn(store, "promote");
      const { manifests } = await store.contentsOf(resumes);
      session.redactor.learn(manifests.flatMap(({ object }) => secretValuesOf(object)));
      // The deploy that is held has already passed the guard against a wrong -f.
      const rules = { ...rulesOf(options), promote: true, yes: true };
      return deployLocked(
        session,
        { input: { manifests, problems: [], generated: {} }, rules, willRun: true, resumes },
        deploying,
      );
    });
  });
}

/** With no earlier revision to put back, only the versions that never had traffic go. */
async function draftWithdrawal(
  session: ReleaseSession,
  store: Store,
  rules: ApplyPolicy,
): Promise<{ head: Store["head"]; draft: Draft }> {
  const { head, situation } = await surveyRelease(session, [], store);
  const { removals } = await removalsOf(session, [], situation, rules);
  const services = [...situation.live.values()].filter(
    (object) => isKind(object, "Service") && object.metadata.annotations?.[PREVIEW_OF] === undefined,
  );
  // A first deploy that failed has given its version traffic, without marking it.
  const isIdle = (deployment: KubeObject): boolean =>
    deployment.metadata.annotations?.[ACTIVE] !== "true" &&
    !services.some((service) => selectsPodsOf(service, deployment));
  const unused = removals.filter(
    ({ live }) =>
      (isVersioned(live) && (live.kind !== "Deployment" || isIdle(live))) || live.metadata.annotations?.[PREVIEW_OF],
  );
  return { head, draft: { changes: [], removals: unused, forgotten: [] } };
}

/** Removes the held version, and puts back whatever else its deploy changed. */
export function abort(options: AbortOptions): Promise<Result> {
  return operate(options, {}, (plain) => {
    const limits = waitOptionsOf(options);
    return withLock(inRelease(plain, options.release), "abort", limits.timeout, async (session) => {
      const store = await existingStoreOf(session);
      const { revision } = await heldIn(store, "abort");
      const target = store.head.revisions.findLast(({ outcome }) => outcome === "succeeded" || outcome === "found");
      const rules: ApplyPolicy = { rollback: "automatic", wait: options.wait };
      const { head, draft } = await (target
        ? draftRestoration(session, store, target, rules, true)
        : draftWithdrawal(session, store, rules));
      const { outcome, resources, problems } = await execute(session, {
        store,
        head,
        draft,
        rules,
        limits,
        revision,
        atEnd: (ended) =>
          ended.outcome === "interrupted"
            ? {}
            : { outcome: "aborted", rollback: target && { toRevision: target.revision, outcome: ended.outcome } },
      });
      return { outcome, revision, restored: target?.revision, resources, problems };
    });
  });
}
