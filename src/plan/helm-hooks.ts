// Gives Helm's hooks their place among the stages.

import { hasDeletePolicy, HOOK, hookEventsOf, isHook, isIdleHook, runsOn, weightOf } from "../model/helm-hooks.ts";
import { isKind, isTask, isWorkload } from "../model/kinds.ts";
import { type Key, type KubeObject, nameOf, withAnnotations } from "../model/object.ts";
import { referencesOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import type { RecordedManifest } from "../model/record.ts";
import { itemsAt, withValue } from "../util/data.ts";
import { dependenciesAmong } from "./dependencies.ts";
import { namedBy } from "./exemptions.ts";
import { needsAmong } from "./needs.ts";
import { reasonToKeep } from "./removals.ts";
import { toDesired } from "./resolve.ts";
import { stageOf } from "./stages.ts";
import { NOT_FIRST } from "./tasks.ts";
import { type Desired, keysOf, type LiveState } from "./types.ts";

/**
 * Parts the manifests that a deploy writes from the `hooks` that `delete` and `rollback` run, which may be among both.
 * A warning names the hooks that nothing will run. Only a release has a record in which to keep hooks for later.
 */
export function sortOutHooks<T extends RecordedManifest>(
  manifests: readonly T[],
  isRelease: boolean,
): { manifests: T[]; hooks: T[]; warnings: Problem[] } {
  const hooks = manifests.filter((manifest) => isRelease && runsOn(manifest, "delete", "rollback"));
  const unused = manifests.filter((manifest) => isIdleHook(manifest) && !hooks.includes(manifest));
  const names = unused.map((manifest) => `${nameOf(manifest.object)} (${hookEventsOf(manifest).join(", ")})`);
  const message = `these Helm hooks are not part of a deploy, and are left out: ${names.join(", ")}`;
  return {
    manifests: manifests.filter((manifest) => !isIdleHook(manifest)),
    hooks,
    warnings: unused.length > 0 ? [{ code: "ignored-input", message }] : [],
  };
}

const ONLY_FIRST = "this Helm hook runs only on a first deploy";

const SECOND_RUN = "-post";
/** A Job's name is also the value of a label. */
const LONGEST_NAME = 63;

/** The second run of a task that is both a pre and a post hook. It has a name of its own, so that each run has its own record and log. */
function secondRunOf(hook: Desired): Desired[] {
  const events = hookEventsOf(hook);
  const both = ["install", "upgrade"].filter((one) => events.includes(`pre-${one}`) && events.includes(`post-${one}`));
  if (both.length === 0 || !isTask(hook.object) || hook.settings.stage) return [];
  const { name } = hook.object.metadata;
  const room = LONGEST_NAME - SECOND_RUN.length;
  // Long names tend to differ at their ends, so it is the middle that goes.
  const stem =
    name.length > room ? `${name.slice(0, room / 2)}${name.slice(-room / 2)}`.replace(/[.-]*\.[.-]*/g, ".") : name;
  const object = withAnnotations(withValue(hook.object, ["metadata", "name"], stem + SECOND_RUN), {
    [HOOK]: both.map((one) => `post-${one}`).join(),
  });
  return [toDesired({ ...hook, object }, hook.type)];
}

/** Adds the second run of each task that is both a pre and a post hook. */
export function withSecondRuns(all: readonly Desired[]): { desired: Desired[]; problems: Problem[] } {
  const taken = new Set(keysOf(all));
  const problems: Problem[] = [];
  const desired = all.flatMap((hook) => {
    const [second] = secondRunOf(hook);
    if (!second) return hook;
    if (taken.has(second.key)) {
      const message = `it is both a pre and a post hook, and its second run needs the name ${nameOf(second.object)}`;
      problems.push({ code: "duplicate-object", ...locationOf(hook), message, hint: "Rename one of the two." });
      return hook;
    }
    taken.add(second.key);
    return [hook, second];
  });
  return { desired, problems };
}

/** The hooks, other than tasks, that their delete policy may remove: those that hold no data, and that nothing lasting needs. */
function transientAmong(all: readonly Desired[]): Set<Key> {
  const going = new Set(
    keysOf(all.filter((one) => hasDeletePolicy(one, "hook-succeeded") && !reasonToKeep(one.object, {}, new Map()))),
  );
  const tasks = new Set(keysOf(all.filter((one) => isHook(one) && isTask(one.object))));
  if ([...going].every((key) => tasks.has(key))) return new Set();
  const needsOf = needsAmong(all.map(({ object }) => object));
  const lasting = new Set(keysOf(all).filter((key) => !going.has(key) && !tasks.has(key)));
  const declared = dependenciesAmong(all.map(({ object }) => object));
  for (const key of lasting)
    for (const needed of [...needsOf(key), ...(declared.get(key) ?? [])]) if (!tasks.has(needed)) lasting.add(needed);
  return new Set([...going].filter((key) => !lasting.has(key) && !tasks.has(key)));
}

/** Gives each hook its stage. As in Helm they run one at a time, by weight and then by name; accounts and config keep their earlier stage. */
export function placeHooks(all: readonly Desired[], eventsFor: (hook: Desired) => string[]): Desired[] {
  const order = all
    .filter(isHook)
    .toSorted((a, b) => weightOf(a) - weightOf(b) || a.object.metadata.name.localeCompare(b.object.metadata.name));
  const transient = transientAmong(all);
  return all.map((one) => {
    if (!isHook(one)) return one;
    const hook: Desired = transient.has(one.key) ? { ...one, transient: true } : one;
    const events = hookEventsOf(hook).filter((event) => eventsFor(hook).includes(event));
    // A hook that does not run stays in the release, since what an install made, such as a password, must not be pruned by the next deploy.
    if (events.length === 0) return { ...hook, dormant: runsOn(hook, "install") ? ONLY_FIRST : NOT_FIRST };
    if (["definitions", "config"].includes(stageOf(hook))) return hook;
    // Post hooks come before the user's own tasks, since a smoke test should see what they have done.
    return events.some((event) => event.startsWith("pre-"))
      ? { ...hook, stage: "before", weight: order.indexOf(one) + 1 }
      : { ...hook, stage: "after", weight: order.indexOf(one) - order.length };
  });
}

const OPENS_DATA = "an earlier install made it, and data may open only with it. Delete it to have it made anew";

/**
 * Leaves as it is the Secret of an install hook that a workload with claims reads. An install that is tried again may
 * render another password.
 */
export function withPasswordsKept(all: readonly Desired[], { live, inventory }: LiveState): Desired[] {
  const hasClaims = (object: KubeObject): boolean =>
    itemsAt(object, "spec", "volumeClaimTemplates").length > 0 ||
    referencesOf(object).some(({ kind }) => kind === "PersistentVolumeClaim");
  return all.map((one) => {
    const { key, object, dormant } = one;
    const isMadeOnce = isKind(object, "Secret") && runsOn(one, "install") && !runsOn(one, "upgrade");
    if (!isMadeOnce || dormant || !live.has(key) || !inventory.has(key)) return one;
    const opensData = all.some(
      ({ object: user }) => isWorkload(user) && hasClaims(user) && namedBy(user).includes(key),
    );
    return opensData ? { ...one, dormant: OPENS_DATA } : one;
  });
}

/**
 * Makes hooks fit to be run by `delete` or `rollback`. As in Helm they do not join the release, unless a deploy has
 * already brought them in. None may overwrite data, or an ordinary object of the release that has its name.
 */
export function asCommandHooks(hooks: readonly Desired[], state: LiveState, isReleaseGone: boolean): Desired[] {
  return hooks.map((hook) => {
    const [live, entry] = [state.live.get(hook.key), state.inventory.get(hook.key)];
    const isOwn = live !== undefined && entry !== undefined;
    const left = (skipReason: string): Desired => ({ ...hook, transient: undefined, skipReason });
    if (isOwn && !isHook({ object: live })) return left("an object of the release has this hook's name");
    // What only an install makes, such as a key, may be rendered anew each time.
    const isMadeOnce = isOwn && (isReleaseGone || (runsOn(hook, "install") && !runsOn(hook, "upgrade")));
    if (live && !isTask(live) && (isMadeOnce || reasonToKeep(live, {}, new Map()))) return left("it is already there");
    if (!entry || isReleaseGone) return { ...hook, unmanaged: true };
    // One that a deploy has left in place may be needed by the release's other objects.
    return { ...hook, transient: hook.transient && !live ? true : undefined, file: entry.file, config: entry.config };
  });
}
