import { chartOf, fileOf, type MissedFile, missedFileProblems } from "../../plan/partial-input.ts";
import { keysOf, type Removal } from "../../plan/types.ts";
import { fateOf, movedFile, placesMissed, unreadFilesIn } from "../../sources/given-files.ts";
import type { Check } from "../profile.ts";

/** Doubts the prune of objects whose file is empty, or is in a given folder and was not read. */
export const missedFilesCheck: Check = async (_session, { changes, removals }, { state, policy, input, ledger }) => {
  const { given } = input;
  const going = removals.filter(({ keep }) => !keep);
  if (!given || policy.yes || going.length === 0) return {};

  const places = await placesMissed(given);
  // An entry from 0.1.0 names no file, but its revision does. That is read only if there is something to suspect.
  const withoutFile = going.filter(({ key }) => !state.inventory.get(key)?.file);
  const recorded = places.length > 0 ? await ledger.lastManifests?.(keysOf(withoutFile)) : undefined;
  const charts = new Set(changes.map(({ chart }) => chart));
  let unread: Promise<string[]> | undefined;

  const missedFor = async ({ key, id }: Removal): Promise<MissedFile | undefined> => {
    if (recorded?.get(key)?.built) return undefined;
    const origin = recorded?.get(key) ?? { file: state.inventory.get(key)?.file };
    const [file, chart] = [fileOf(origin), chartOf(origin)];
    if (file === undefined) return undefined;
    const fate = await fateOf(file, given);
    if (fate !== "gone") return fate === "read" ? undefined : fate;
    // 0.1.0 did not record which file held a chart's output, so any may have, once the whole chart is gone.
    if (!origin.file && chart) return charts.has(chart) ? undefined : places[0];
    return movedFile(file, id.name, await (unread ??= unreadFilesIn(places)));
  };
  const objects = await Promise.all(going.map(async (one) => ({ live: one.live, missed: await missedFor(one) })));
  return { doubts: missedFileProblems(objects.flatMap(({ live, missed }) => (missed ? { live, missed } : []))) };
};
