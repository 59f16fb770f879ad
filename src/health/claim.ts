import type { Claim } from "../model/kinds.ts";
import { failed, stalled } from "./conditions.ts";
import type { HealthContext, Health } from "./types.ts";

export function claimHealth(claim: Claim, { related }: HealthContext): Health {
  const phase = claim.status?.phase;
  if (phase === "Bound") return { state: "ready", detail: "bound" };
  if (phase === "Lost") return failed({ code: "claim-unbound", message: "its volume no longer exists" });

  // The binding mode is read from the claim's events, because most accounts may not read StorageClasses.
  const { reason, message = "" } = related?.eventsOf(claim).at(-1) ?? {};
  const inUse = claim.metadata.annotations?.["volume.kubernetes.io/selected-node"] !== undefined;
  if (!inUse && (reason === "WaitForFirstConsumer" || reason === "WaitForPodScheduled")) {
    return { state: "unverified", detail: "it binds when a pod first uses it" };
  }
  const [, name] = /storageclass\S* "([^"]+)" not found/.exec(message) ?? [];
  if (name) {
    return stalled({
      code: "missing-reference",
      message: `StorageClass "${name}" does not exist`,
      hint: "Name one that the cluster has, or leave storageClassName out to use the default.",
      missing: { kind: "StorageClass", name },
    });
  }
  const cause = message ? { code: "claim-unbound" as const, message } : undefined;
  return { state: "waiting", detail: message || "waiting for a volume", cause };
}
