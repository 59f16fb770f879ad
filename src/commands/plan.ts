import type { PlanResult } from "../model/result.ts";
import { inRelease } from "../release/access.ts";
import type { PlanOptions } from "./options.ts";
import { bringsNamespace, draftOrRefuse, loadRelease } from "./release/deploy-release.ts";
import { previewOf } from "./release/preview.ts";
import { operate } from "./session.ts";
import { rulesOf } from "./validate.ts";

/** What `deploy` would do, by the server's dry run. It writes nothing and takes no lock. */
export function plan(options: PlanOptions): Promise<PlanResult> {
  return operate<Pick<PlanResult, "changes">>(options, { changes: [] }, async (plain) => {
    const session = inRelease(plain, options.release);
    const rules = rulesOf(options);
    const input = await loadRelease(session, options);
    const namespaceIs = bringsNamespace(session, options, input) ? "coming" : undefined;
    const { draft, revision } = await draftOrRefuse(session, { input, rules, namespaceIs, willRun: false });
    return { outcome: "succeeded", revision, ...(await previewOf(session, draft, rules)) };
  });
}
