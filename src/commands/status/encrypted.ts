// Finds what SOPS had encrypted in the objects that a status shows, and in what their pods print.
import type { Session } from "../../kube/runtime.ts";
import { isKind } from "../../model/kinds.ts";
import type { ReleaseId } from "../../model/marks.ts";
import { keyOf, type KubeObject } from "../../model/object.ts";
import { podsWithOutput } from "../../model/pod-output.ts";
import { configKeysOf } from "../../plan/config-mark.ts";
import { learnEncryptedOf, releasesBehind } from "../../release/behind.ts";
import { releasesToLearn } from "../../release/encrypted.ts";
import { markFor, recordsIn } from "./releases.ts";
import { isInScope, type StatusScope, type StatusSnapshot } from "./snapshot.ts";

/** The ConfigMaps that a pod may have quoted. They can be any release's. */
function quotableIn(objects: readonly KubeObject[]): KubeObject[] {
  const read = new Set(podsWithOutput(objects).flatMap(configKeysOf));
  return objects.filter((one) => isKind(one, "ConfigMap") && read.has(keyOf(one)));
}

/** Teaches the redactor the encrypted values that a snapshot's report may hold. */
export type Learner = (snapshot: StatusSnapshot) => Promise<void>;

/** A record that was not listed is read by name. One that is forbidden is asked for once, however long a watch runs. */
export function encryptedLearner(session: Session, scope: StatusScope): Learner {
  const forbidden = new Set<string>();
  return async ({ objects, records, isListed }) => {
    const behind = releasesBehind([...objects.filter((one) => isInScope(scope, one)), ...quotableIn(objects)]);
    const marks = new Set(behind.map(markFor));
    // The `records` of one release's snapshot are only its own.
    const others = recordsIn(objects).filter(({ id }) => marks.has(markFor(id)));
    const isUnlisted = (id: ReleaseId): boolean => !isListed("Secret", id.namespace) && !forbidden.has(markFor(id));
    const wanted = [...releasesToLearn([...records, ...others], session.redactor), ...behind.filter(isUnlisted)];
    for (const id of await learnEncryptedOf(session, wanted)) forbidden.add(markFor(id));
  };
}
