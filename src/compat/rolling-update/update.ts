// The one write that starts the rollout. It sets the template, ends the pause, and notes the rollback target.
import type { Step } from "../../commands/rollout/change.ts";
import { wayBackFrom } from "../../commands/rollout/recover.ts";
import type { Session } from "../../commands/session.ts";
import { isComplete } from "../../health/assess.ts";
import type { WriteOptions } from "../../kube/types.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { about, Refusal } from "../../model/problem.ts";
import { currentDigest, templateDigest } from "../../model/template-digest.ts";
import { type Fields, fieldsAt, numberAt, withValue } from "../../util/data.ts";
import { digestOf } from "../../util/json.ts";
import type { WorkloadSnapshot } from "../../watch/snapshot.ts";
import type { WorkloadRevision } from "../../workloads/revisions.ts";
import { type TemplateChange, withTemplate } from "../../workloads/template.ts";
import { chooseRevision } from "../../workloads/undo.ts";
import { becoming, type Edit, editWorkload, type PatchBody } from "../../workloads/workload.ts";
import { pacing } from "./from-replication-controller.ts";
import { type Note, noteOf, withNote } from "./note.ts";

export type Update = TemplateChange & { replicas?: number; minReadySeconds?: number; note?: Note };

const MAX_NAMES = 10;

export function updated(deployment: KubeObject, { replicas, minReadySeconds, note, ...change }: Update): KubeObject {
  const isNew = templateDigest(change.template) !== currentDigest(deployment);
  const changed = isNew ? withTemplate(deployment, change) : deployment;
  const deadline = numberAt(deployment, "spec", "progressDeadlineSeconds");
  const spec: Fields = {
    ...withValue(fieldsAt(changed, "spec"), ["paused"], undefined),
    ...(replicas === undefined ? {} : { replicas }),
    ...(minReadySeconds === undefined ? {} : pacing(minReadySeconds, deadline)),
  };
  return { ...(note ? withNote(changed, note) : changed), spec };
}

export function writeUpdate(
  { cluster }: Session,
  seen: KubeObject,
  update: Update,
  options: WriteOptions,
): Promise<Edit> {
  const patchFor = (live: KubeObject): PatchBody | undefined => {
    if (![currentDigest(seen), templateDigest(update.template)].includes(currentDigest(live))) {
      const message = "someone else changed its pod template just now, so it was not updated";
      throw new Refusal({ code: "superseded", ...about(live), message, hint: "Run the command again." });
    }
    const after = updated(live, update);
    if (digestOf(after) === digestOf(live)) return undefined;
    return becoming(after);
  };
  return editWorkload(cluster, idOf(seen), patchFor, options);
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
    (isUnfinished(snapshot) ? revisionWith(snapshot, noteOf(snapshot.live).from) : undefined) ?? wayBackFrom(snapshot)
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

export function stepFor(session: Session, snapshot: WorkloadSnapshot, update: Update, detail: string): Step {
  const { live } = snapshot;
  const isNew = templateDigest(update.template) !== currentDigest(live);
  // An update that an earlier run began is this run's to pause or to roll back.
  const goesOn = !isNew && isUnfinished(snapshot);
  return {
    live,
    async write(options) {
      const edit = await writeUpdate(session, live, update, options);
      return { ...edit, changed: isNew || goesOn || edit.changed };
    },
    preview: () => ({ object: updated(live, update), changed: digestOf(updated(live, update)) !== digestOf(live) }),
    detail: goesOn ? `going on with ${detail}` : detail,
    leaves: isNew ? snapshot : undefined,
    attempt: isNew ? "new" : "same",
  };
}
