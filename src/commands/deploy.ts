import type { Result } from "../model/result.ts";
import type { DeployOptions } from "./options.ts";
import { operate } from "./session.ts";

/** Applies manifests as a release, waits for the verdict, and then prunes, or rolls back. */
export function deploy(options: DeployOptions): Promise<Result> {
  // The engine's code is loaded during the two round trips that open the connection.
  return operate(options, {}, async (session) =>
    (await import("./release/deploy-release.ts")).deployRelease(session, options),
  );
}
