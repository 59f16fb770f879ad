// An add-on's workload may carry a version in its name, and another version of it is its predecessor.
import { isKind } from "../model/kinds.ts";
import { keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { podLabelsOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { selectorOf } from "../model/selector.ts";
import { heldByPods } from "../plan/exclusive-resources.ts";
import { toDesired } from "../plan/resolve.ts";
import type { Change, Desired, Live, Removal } from "../plan/types.ts";
import { withVersionLabel } from "./version-label.ts";

/** `v11`, or anything that starts like `1.2` or `v1.2`. A bare number is more often an index than a version. */
const TRAILING_VERSION = /^(.+?)-(v\d+(?:-?(?:alpha|beta|rc)\d*)?|v?\d+\.\d[\w.-]*)$/;

export function isAddonWorkload(object: KubeObject): boolean {
  return isKind(object, "Deployment.apps", "DaemonSet.apps", "ReplicationController");
}

export function parseName({ metadata: { name, labels } }: KubeObject): { base: string; version?: string } {
  const labelled = labels?.version;
  if (labelled && name.endsWith(`-${labelled}`))
    return { base: name.slice(0, -labelled.length - 1), version: labelled };
  const [, base = name, version] = TRAILING_VERSION.exec(name) ?? [];
  return { base, version };
}

/** Whether they are different versions of one workload. The kind may differ too. */
export function areVersions(a: KubeObject, b: KubeObject): boolean {
  return (
    isAddonWorkload(a) &&
    isAddonWorkload(b) &&
    keyOf(a) !== keyOf(b) &&
    a.metadata.namespace === b.metadata.namespace &&
    parseName(a).base === parseName(b).base
  );
}

const selectsVersion = (workload: KubeObject, version: string): boolean =>
  selectorOf(workload)?.some(({ values }) => values.includes(version)) ?? false;

/** A workload that is already running without the version in its selector stays so, since a selector cannot change. */
export function withVersionedSelectors(
  all: readonly Desired[],
  live: Live,
): { desired: Desired[]; warnings: Problem[] } {
  const warnings: Problem[] = [];
  const desired = all.map((one) => {
    const { version } = isAddonWorkload(one.object) ? parseName(one.object) : {};
    const running = live.get(one.key);
    if (!version || selectsVersion(one.object, version) || (running && !selectsVersion(running, version))) return one;
    const label = (podLabelsOf(one.object).version ?? version) === version ? "version" : "tiderun.dev/addon-version";
    if (!running) {
      const message = `its selector lacks its version, so ${label}: ${version} is added to the selector and the pods' labels`;
      warnings.push({ code: "addon-version", ...locationOf(one), message, hint: "Add it to the manifest." });
    }
    return toDesired({ ...one, object: withVersionLabel(one.object, label, version) }, one.type);
  });
  return { desired, warnings };
}

/** Where two versions cannot run together, the old one is stopped first. `live` has the claims that they use. */
export function withPredecessors(change: Change, removals: readonly Removal[], live: Live): Change {
  if (!change.write || !isAddonWorkload(change.toApply)) return change;
  const needed = heldByPods(change.toApply, live);
  const blocking = removals.flatMap((removal) => {
    const over =
      !removal.keep &&
      areVersions(change.toApply, removal.live) &&
      heldByPods(removal.live, live).find((held) => needed.includes(held));
    return over ? [{ removal, over }] : [];
  });
  const [first] = blocking;
  if (!first) return change;
  const reason = `both versions need ${first.over}, so ${nameOf(first.removal.id)} is stopped first, and restored on failure`;
  return { ...change, reason, predecessors: blocking.map(({ removal }) => removal.key) };
}
