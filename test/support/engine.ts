// The engine's own functions against a sandbox's cluster, for tests that look between the pipeline's stages.
import { deployProfile } from "../../src/commands/profile.ts";
import { type Mode, runPipeline } from "../../src/engine/pipeline.ts";
import type { PipelineResult } from "../../src/engine/result.ts";
import { connect } from "../../src/kube/connect.ts";
import { anyOf, systemClock } from "../../src/kube/runtime.ts";
import { createRedactor } from "../../src/model/redact.ts";
import { inRelease, type ReleaseSession, storeOf } from "../../src/release/access.ts";
import { deployLedger } from "../../src/release/deploy-ledger.ts";
import { recordOf } from "../../src/release/record.ts";
import type { Json, Sandbox } from "./index.ts";

/** A session on the release `app`. It takes no lock. */
export async function withSession<T>({ options }: Sandbox, body: (session: ReleaseSession) => Promise<T>): Promise<T> {
  const emit = (): void => {};
  const cluster = await connect({ ...options, emit });
  const session = {
    cluster,
    clock: systemClock,
    emit,
    signal: anyOf(),
    redactor: createRedactor(),
    namespace: options.namespace,
  };
  return body(inRelease(session, "app")).finally(cluster.close);
}

export function deployThrough(
  session: ReleaseSession,
  objects: Json[],
  options: object = {},
  mode: Mode = "run",
): Promise<PipelineResult> {
  const ledger = deployLedger(session, storeOf(session).then(recordOf), {});
  const manifests = JSON.parse(JSON.stringify(objects)).map((object: Json) => ({ object }));
  return runPipeline(session, { manifests }, deployProfile(ledger, options), mode);
}
