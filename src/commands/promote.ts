// Goes on with a held deploy. It goes by the record, so it works from any machine.

import { runPipeline } from "../engine/pipeline.ts";
import { resultOf } from "../engine/result.ts";
import type { Result } from "../model/result.ts";
import { existingStoreOf, inRelease, withLock } from "../release/access.ts";
import { deployLedger } from "../release/deploy-ledger.ts";
import { recordOf } from "../release/record.ts";
import type { PromoteOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { announced } from "./release/announce.ts";
import { takingOverFromHelm } from "./release/from-helm.ts";
import { heldIn } from "./release/held.ts";
import { recordedInput } from "./release/recorded.ts";
import { operate } from "./session.ts";
import { onFailureOf, waitOptionsOf } from "./validate.ts";

/** Verifies the held version again, switches traffic to it, and removes the old one. */
export function promote(options: PromoteOptions): Promise<Result> {
  return operate(options, {}, (plain) => {
    onFailureOf(options.onFailure);
    return withLock(inRelease(plain, options.release), "promote", waitOptionsOf(options).timeout, async (session) => {
      const record = recordOf(await existingStoreOf(session));
      const resumes = await heldIn(record);
      const input = recordedInput(session, (await record.store.contentsOf(resumes)).manifests, resumes.judging);
      const onFreeze = { ignoreFreeze: options.ignoreFreeze, mayIgnore: true };
      const ledger = deployLedger(session, Promise.resolve(record), {
        resumes,
        onFreeze,
        skipChecks: options.skipChecks,
      });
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
      const result = await takingOverFromHelm(session, Promise.resolve(record), resumes.charts, profile, (own) =>
        runPipeline(session, input, own),
      );
      return resultOf(announced(session, { command: "promote" }, result));
    });
  });
}
