// What a deploy adds to its profile for the objects that Helm has deployed. It reads nothing unless there are some.
import type { Check, Profile, Reviser } from "../../engine/profile.ts";
import type { PipelineResult } from "../../engine/result.ts";
import { isHook } from "../../model/helm-hooks.ts";
import type { Problem } from "../../model/problem.ts";
import type { ChartVersion } from "../../model/result.ts";
import { changedSecretProblems, takenFrom } from "../../plan/helm-takeover.ts";
import type { Desired } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import type { Ledger } from "../../release/ledger.ts";
import type { ReleaseRecord } from "../../release/record.ts";
import { uniqueBy } from "../../util/data.ts";
import type { HelmTakeover } from "./helm-takeover.ts";

/** Whether piped manifests are those of a release that Helm is running. A chart that we render is told so itself. */
async function isRunByHelm(session: ReleaseSession, desired: readonly Desired[]): Promise<boolean> {
  if (!desired.some((one) => isHook(one) && one.chart && one.isUpgrade === undefined)) return false;
  const [{ helmReleasesIn }, { takeoversAmong }] = await Promise.all([
    import("../../release/helm-record.ts"),
    import("./helm-takeover.ts"),
  ]);
  const takeovers = await takeoversAmong(session, await helmReleasesIn(session, session.namespace), desired);
  return takeovers.some(({ isWhole }) => isWhole);
}

/** Runs a deploy whose profile also takes over Helm's releases. */
export async function takingOverFromHelm(
  session: ReleaseSession,
  opening: Promise<ReleaseRecord>,
  charts: readonly ChartVersion[] | undefined,
  profile: Profile,
  run: (profile: Profile) => Promise<PipelineResult>,
): Promise<PipelineResult> {
  let takeovers: HelmTakeover[] = [];
  let doubts: Problem[] = [];
  const check: Check = (_session, { changes }) => ({ doubts: [...doubts, ...changedSecretProblems(changes)] });

  const reviser: Reviser = async (own, planned, state, policy) => {
    const record = await opening;
    const named = [...(record.head.leavingHelm ?? []), ...planned.changes.flatMap((change) => takenFrom(change) ?? [])];
    if (named.length === 0) return planned;
    const { pruningLeftovers, secondInstallProblems, takeoversAmong } = await import("./helm-takeover.ts");
    takeovers = await takeoversAmong(
      session,
      uniqueBy(named, ({ name, namespace }) => `${namespace}/${name}`),
      planned.changes,
      charts,
    );
    doubts = secondInstallProblems(takeovers);
    // It is stored with the first write, since the objects lose Helm's annotations as they are applied.
    const leavingHelm = takeovers.map(({ helm: { name, namespace } }) => ({ name, namespace }));
    record.head = { ...record.head, leavingHelm: leavingHelm.length > 0 ? leavingHelm : undefined };
    return pruningLeftovers(takeovers)(own, planned, state, policy);
  };

  const installTest: Ledger["installTest"] = async (desired) => {
    const isInstall = (await profile.ledger.installTest?.(desired)) ?? (() => false);
    const wasRunning = desired.some(isInstall) && (await isRunByHelm(session, desired));
    return (hook) => (hook.isUpgrade === undefined ? isInstall(hook) && !wasRunning : !hook.isUpgrade);
  };

  const result = await run({
    ...profile,
    ledger: { ...profile.ledger, installTest },
    revisers: [reviser, ...profile.revisers],
    checks: [...profile.checks, check],
  });
  const [component] = result.components;
  if (takeovers.length > 0 && component?.outcome === "succeeded" && !component.held) {
    const { finishTakeovers } = await import("./helm-takeover.ts");
    await finishTakeovers(session, await opening, takeovers, component.journal.deleted);
  }
  return result;
}
