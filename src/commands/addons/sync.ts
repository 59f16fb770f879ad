import { runPipeline } from "../../engine/pipeline.ts";
import { previewOf } from "../../engine/preview.ts";
import { systemClock } from "../../kube/runtime.ts";
import type { TiderunEvent } from "../../model/events.ts";
import type { PlanResult, Result } from "../../model/result.ts";
import { inRelease, withLock } from "../../release/access.ts";
import { sleep } from "../../util/clock.ts";
import { formatDuration } from "../../util/duration.ts";
import type { Allowances, ClusterOptions, Duration, VerdictOptions } from "../options.ts";
import { announced } from "../release/announce.ts";
import { operate } from "../session.ts";
import { badOption, millisecondsOf, waitOptionsOf } from "../validate.ts";
import { loadFolder } from "./folder.ts";
import { type AddonResult, addonsProfile, passResult, type Skips } from "./pass.ts";

export type AddonsOptions = ClusterOptions &
  Omit<VerdictOptions, "wait"> &
  Allowances & {
    folder: string;
    /** The name of the record and the lock. Defaults to `addons`. */
    release?: string;
    /** Go on reconciling, with this pause between passes, until the signal aborts. */
    every?: Duration;
  };

export type AddonsResult = Result & { addons: AddonResult[] };

const RELEASE = "addons";
const LONGEST_BACKOFF = 3_600_000;

function intervalOf({ every }: AddonsOptions): number | undefined {
  const interval = millisecondsOf("--every", every);
  if (interval !== undefined && (interval < 1000 || interval > 24 * 3_600_000))
    throw badOption("--every", every, "from 1s to 24h");
  return interval;
}

function syncOnce(
  options: AddonsOptions,
  skips?: Skips,
  onValid?: (interval: number | undefined) => void,
): Promise<AddonsResult> {
  const release = options.release ?? RELEASE;
  return operate<Pick<AddonsResult, "addons">>({ ...options, release }, { addons: [] }, async (plain) => {
    const session = inRelease(plain, release);
    const { timeout } = waitOptionsOf(options);
    const interval = intervalOf(options);
    onValid?.(interval);
    const input = await loadFolder(session, options.folder);
    return withLock(session, "addons sync", timeout, async (locked) => {
      const result = await runPipeline(locked, input, addonsProfile(locked, options, input, true, skips));
      return passResult(announced(locked, { command: "deploy" }, result));
    });
  });
}

/** Each pass has a connection and a lock of its own, so the loop outlasts whatever ends one. */
async function syncRepeatedly(options: AddonsOptions): Promise<AddonsResult> {
  const { signal, onEvent } = options;
  const failures = new Map<string, { digest: string; count: number; until: number }>();
  const skips = (name: string, digest: string): boolean =>
    failures.get(name)?.digest === digest && performance.now() < (failures.get(name)?.until ?? 0);
  let interval: number | undefined;
  let reported = "";

  for (let pass = 0; ; pass++) {
    const isNews = (event: TiderunEvent): boolean =>
      event.type !== "finished" &&
      (pass === 0 || !(event.type === "started" || (event.type === "planned" && event.writes === 0)));
    const result = await syncOnce(
      { ...options, onEvent: (event) => isNews(event) && event.type !== "warning" && onEvent?.(event) },
      skips,
      (valid) => (interval = valid),
    );
    // With no interval yet, the options or the kubeconfig are wrong, which no later pass would mend.
    if (interval === undefined || signal?.aborted)
      return signal?.aborted ? { ...result, outcome: "interrupted" } : result;

    const complaints = [...result.problems, ...result.warnings];
    if (JSON.stringify(complaints) !== reported)
      for (const warning of complaints) onEvent?.({ type: "warning", warning });
    reported = JSON.stringify(complaints);
    for (const { name, digest, outcome } of result.addons) {
      if (outcome === "succeeded") failures.delete(name);
      if (outcome !== "failed" && outcome !== "timed-out") continue;
      const count = (failures.get(name)?.digest === digest ? (failures.get(name)?.count ?? 0) : 0) + 1;
      const pause = Math.min(interval * 2 ** count, Math.max(interval, LONGEST_BACKOFF));
      failures.set(name, { digest, count, until: performance.now() + pause });
      const message = `the add-on ${name} has failed ${count === 1 ? "once" : `${count} times`}, and is left alone for ${formatDuration(pause)} or until its files change`;
      onEvent?.({ type: "warning", warning: { code: "backing-off", message } });
    }
    await sleep(systemClock, interval, signal).catch(() => undefined);
    if (signal?.aborted) return { ...result, outcome: "interrupted" };
  }
}

/** Keeps a cluster's add-ons in step with a folder. Each top-level file or folder has its own verdict and rollback. */
export async function syncAddons(options: AddonsOptions): Promise<AddonsResult> {
  if (options.every === undefined) return syncOnce(options);
  const result = await syncRepeatedly(options);
  options.onEvent?.({ type: "finished", result });
  return result;
}

/** What `syncAddons` would do. It writes nothing and takes no lock. */
export function planAddons(options: AddonsOptions): Promise<PlanResult> {
  const release = options.release ?? RELEASE;
  return operate<Pick<PlanResult, "changes">>({ ...options, release }, { changes: [] }, async (plain) => {
    const session = inRelease(plain, release);
    const input = await loadFolder(session, options.folder);
    const { plan } = await runPipeline(session, input, addonsProfile(session, options, input, false), "preview");
    return { outcome: "succeeded", ...(await previewOf(session, plan)) };
  });
}
