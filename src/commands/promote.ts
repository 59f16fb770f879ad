// Goes on with a held deploy. It goes by the record, so it works from any machine.

import { type Mode, runPipeline } from "../engine/pipeline.ts";
import { type PipelineResult, resultOf } from "../engine/result.ts";
import { Refusal } from "../model/problem.ts";
import type { StoredRevision } from "../model/record.ts";
import type { Result } from "../model/result.ts";
import { existingStoreOf, inRelease, type ReleaseSession, storeOf, withLock } from "../release/access.ts";
import { deployLedger } from "../release/deploy-ledger.ts";
import { recordOf, type ReleaseRecord } from "../release/record.ts";
import { checkedOf } from "./environments/checked.ts";
import { memberOf } from "./environments/member.ts";
import type { PromoteOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { announced } from "./release/announce.ts";
import { takingOverFromHelm } from "./release/from-helm.ts";
import { heldIn } from "./release/held.ts";
import { recordedInput } from "./release/recorded.ts";
import { operate } from "./session.ts";
import { onFailureOf, waitOptionsOf } from "./validate.ts";

async function runPromotion(
  session: ReleaseSession,
  record: ReleaseRecord,
  resumes: StoredRevision,
  options: PromoteOptions,
  mode: Mode,
): Promise<PipelineResult> {
  const input = recordedInput(session, (await record.store.contentsOf(resumes)).manifests, resumes.judging);
  const onFreeze = { ignoreFreeze: options.ignoreFreeze, mayIgnore: true };
  const ledger = deployLedger(session, Promise.resolve(record), { resumes, onFreeze, skipChecks: options.skipChecks });
  // The held deploy has already been transformed, and has passed the guard against a wrong -f.
  const profile = {
    ...deployProfile(ledger, {
      ...options,
      prune: options.prune !== false && !resumes.noPrune,
      promoting: options.full ? "full" : "next",
      yes: true,
    }),
    transforms: [],
  };
  return takingOverFromHelm(session, Promise.resolve(record), resumes.charts, profile, (own) =>
    runPipeline(session, input, own, mode),
  );
}

/** In one of several environments: checks the promotion, waits until it may begin, and gives the revision that it checked. */
async function awaitTurn(session: ReleaseSession, options: PromoteOptions): Promise<number | undefined> {
  const member = memberOf(options);
  if (!member?.awaitTurn) return undefined;
  const record = recordOf(await storeOf(session));
  const held = await heldIn(record).catch((error: unknown) => {
    if (!(error instanceof Refusal && error.problems[0]?.code === "not-held")) throw error;
  });
  if (held) await runPromotion(session, record, held, options, "check");
  await member.awaitTurn(await checkedOf(session, record.store, held !== undefined));
  return held?.revision;
}

/** Verifies the held version again, switches traffic to it, and removes the old one. */
export function promote(options: PromoteOptions): Promise<Result> {
  return operate(options, {}, async (plain) => {
    onFailureOf(options.onFailure);
    const { timeout } = waitOptionsOf(options);
    const unlocked = inRelease(plain, options.release);
    const checked = await awaitTurn(unlocked, options);
    return withLock(unlocked, "promote", timeout, async (session) => {
      const record = recordOf(await existingStoreOf(session));
      const resumes = await heldIn(record);
      if (checked !== undefined && checked !== resumes.revision) {
        const message = `revision ${checked} was held when this command began, and now revision ${resumes.revision} is`;
        throw new Refusal({ code: "not-held", message, hint: "See who deployed it with tiderun history." });
      }
      return resultOf(
        announced(session, { command: "promote" }, await runPromotion(session, record, resumes, options, "run")),
      );
    });
  });
}
