import { previewOf } from "../engine/preview.ts";
import type { PlanResult } from "../model/result.ts";
import { inRelease } from "../release/access.ts";
import type { PlanOptions } from "./options.ts";
import { checkDeploy, loadRelease } from "./release/deploy-release.ts";
import { operate } from "./session.ts";

/** What `deploy` would do, by the server's dry run. It writes nothing and takes no lock. */
export function plan(options: PlanOptions): Promise<PlanResult> {
  return operate<Pick<PlanResult, "changes">>(options, { changes: [] }, async (plain) => {
    const session = inRelease(plain, options.release);
    const planned = await checkDeploy(session, await loadRelease(session, options), options, "preview");
    return { outcome: "succeeded", revision: planned.attempt.revision, ...(await previewOf(session, planned.plan)) };
  });
}
