// A restore from backup gives every object a new UID. This tells that from someone's re-creating an object.

import { applySetIdOf, PART_OF, type ReleaseId } from "../model/marks.ts";
import { keyOf } from "../model/object.ts";
import type { Entry, Head } from "../model/record.ts";
import type { Live } from "../plan/types.ts";

/** A head that has not noted its own UID counts as restored when nothing in its namespace has the recorded one. */
function isRestored(head: Head, uid: string, { namespace }: ReleaseId, live: Live): boolean {
  if (head.uid !== undefined) return head.uid !== uid;
  const found = head.inventory.filter((entry) => entry.uid && entry.namespace === namespace && live.has(keyOf(entry)));
  return found.length > 0 && found.every((entry) => live.get(keyOf(entry))?.metadata.uid !== entry.uid);
}

/** After a restore, the head with the new UIDs of the objects that have the release's label. `uid` is its Secret's. */
export function withRestored(head: Head, uid: string | undefined, release: ReleaseId, live: Live): Head {
  if (uid === undefined || !isRestored(head, uid, release, live)) return head;
  const setId = applySetIdOf(release);
  const renewed = (entry: Entry): Entry => {
    const metadata = live.get(keyOf(entry))?.metadata;
    const isRenewed = metadata?.labels?.[PART_OF] === setId && metadata.uid !== entry.uid;
    return isRenewed ? { ...entry, uid: metadata.uid, fingerprint: undefined } : entry;
  };
  const claims = head.claims?.map((claim) => ({ ...claim, uid: undefined }));
  return { ...head, uid, inventory: head.inventory.map(renewed), claims };
}
