// The one write that starts the rollout. It sets the template, ends the pause, and notes the rollback target.
import { leaving, type Patching, rollbackTargetOf } from "../../commands/rollout/change.ts";
import { isComplete } from "../../health/assess.ts";
import { ROLLING_UPDATE } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { currentDigest, templateDigest } from "../../model/template-digest.ts";
import type { TemplateChange, WorkloadPatch } from "../../model/workload-patch.ts";
import { type Fields, fieldsAt, numberAt, withValue } from "../../util/data.ts";
import type { WorkloadSnapshot } from "../../watch/snapshot.ts";
import { withTemplatePatch } from "../../workloads/patch.ts";
import type { WorkloadRevision } from "../../workloads/revisions.ts";
import { chooseRevision } from "../../workloads/undo.ts";
import { pacing } from "./from-replication-controller.ts";
import { type Note, noteOf } from "./note.ts";

export type Update = TemplateChange & { replicas?: number; minReadySeconds?: number; note?: Note };

const MAX_NAMES = 10;

export function patchFor(
  deployment: KubeObject,
  { replicas, minReadySeconds, note, template, changeCause }: Update,
): Extract<WorkloadPatch, { type: "template" }> {
  const spec: Fields = {
    paused: undefined,
    ...(replicas === undefined ? {} : { replicas }),
    ...(minReadySeconds === undefined
      ? {}
      : pacing(minReadySeconds, numberAt(deployment, "spec", "progressDeadlineSeconds"))),
  };
  const fields = [
    ...Object.entries(spec).map(([field, value]) => ({ path: ["spec", field], value })),
    ...(note ? [{ path: ["metadata", "annotations", ROLLING_UPDATE], value: JSON.stringify(note) }] : []),
  ];
  return { type: "template", template, changeCause, fields };
}

export function updated(deployment: KubeObject, update: Update): KubeObject {
  return withTemplatePatch(deployment, patchFor(deployment, update));
}

function revisionWith({ revisions }: WorkloadSnapshot, digest: string | undefined): WorkloadRevision | undefined {
  return revisions.findLast(({ template }) => templateDigest(template) === digest);
}

function isUnfinished({ live }: WorkloadSnapshot): boolean {
  return noteOf(live).to === currentDigest(live) && !isComplete(withValue(live, ["spec", "paused"], undefined));
}

/** The revision that a failed update rolls back to. An update that replaces an unfinished one inherits its target. */
export function oldRevision(snapshot: WorkloadSnapshot): WorkloadRevision | undefined {
  return (
    (isUnfinished(snapshot) ? revisionWith(snapshot, noteOf(snapshot.live).from) : undefined) ??
    rollbackTargetOf(snapshot)
  );
}

export function noteFor(snapshot: WorkloadSnapshot, template: Fields, names: readonly string[]): Note {
  const { live } = snapshot;
  const { handover, ...before } = noteOf(live);
  const known = [...new Set([...before.names, ...names])].filter((name) => name !== live.metadata.name);
  const to = templateDigest(template);
  const old = oldRevision(snapshot);
  const isSame = to === currentDigest(live) && !handover;
  const ends = isSame ? before : { from: old ? templateDigest(old.template) : currentDigest(live), to };
  return { ...ends, names: known.slice(-MAX_NAMES) };
}

/**
 * The update that `--rollback` writes. A second `--rollback` changes nothing. After someone else's change, the target
 * is the latest revision not known to have failed.
 */
export function rollbackFor(snapshot: WorkloadSnapshot): Update & { number?: number } {
  const { live, revisions, current } = snapshot;
  const { handover, names, from, to } = noteOf(live);
  const present = currentDigest(live);
  if (handover || from === present) {
    return {
      template: fieldsAt(live, "spec", "template"),
      number: current?.number,
      note: { names, from: present, to },
    };
  }
  const target = (to === present ? revisionWith(snapshot, from) : undefined) ?? chooseRevision(live, revisions).target;
  const { template, changeCause, number } = target;
  return { template, changeCause, number, note: { names, from: templateDigest(template), to: present } };
}

export function updating(snapshot: WorkloadSnapshot, update: Update, detail: string): Patching {
  const { live, healthRule } = snapshot;
  const isNew = templateDigest(update.template) !== currentDigest(live);
  // An update that an earlier run began is this run's to pause or to roll back.
  const goesOn = !isNew && isUnfinished(snapshot);
  return {
    live,
    healthRule,
    patch: patchFor(live, update),
    reason: goesOn ? `going on with ${detail}` : detail,
    awaited: goesOn,
    leaves: isNew ? leaving(snapshot) : undefined,
    rollout: isNew ? "new" : "same",
  };
}
