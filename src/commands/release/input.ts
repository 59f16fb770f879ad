// A deploy's manifests, loaded and placed in the cluster.
import { randomInt } from "node:crypto";
import type { Problem } from "../../model/problem.ts";
import type { RecordedManifest } from "../../model/record.ts";
import { secretValuesOf } from "../../model/redact.ts";
import { TYPES } from "../../model/resource-type.ts";
import { withoutIdleHooks } from "../../plan/helm-hooks.ts";
import { resolveManifests } from "../../plan/resolve.ts";
import type { Desired } from "../../plan/types.ts";
import { type InputOptions, loadManifests } from "../../sources/load.ts";
import { fieldsAt } from "../../util/data.ts";
import { type Session, warnOf } from "../session.ts";

export type Input = { manifests: readonly RecordedManifest[]; problems: Problem[]; generated: Record<string, string> };

/** Without vowels, as the server's own are, so that no name spells a word. */
const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789";

function nameSuffix(): string {
  return Array.from({ length: 5 }, () => SUFFIX_LETTERS[randomInt(SUFFIX_LETTERS.length)]).join("");
}

/** `generated` gives the Template parameters that earlier deploys made up. */
export async function loadInput(
  session: Session,
  options: InputOptions,
  generated?: () => Promise<Record<string, string>>,
): Promise<Input> {
  const { cluster, namespace, signal, redactor } = session;
  // Whoever needs the answer will meet the error too.
  cluster.discover(session).catch(() => undefined);
  const ejsonKeys = async (): Promise<Record<string, string> | undefined> => {
    const secret = await cluster.get({ type: TYPES.Secret, namespace, name: "ejson-keys" }, session);
    return (
      secret && Object.fromEntries(Object.entries(fieldsAt(secret, "data")).map(([key, value]) => [key, String(value)]))
    );
  };
  const loaded = await loadManifests(options, { namespace, signal, generated, ejsonKeys });
  redactor.learn([
    ...Object.values(loaded.generated),
    ...loaded.manifests.flatMap(({ object }) => secretValuesOf(object)),
  ]);
  const { manifests, warnings } = withoutIdleHooks(loaded.manifests);
  warnOf(session, [...loaded.warnings, ...warnings]);
  return { ...loaded, manifests };
}

export async function place(
  session: Session,
  manifests: readonly RecordedManifest[],
): Promise<{ desired: Desired[]; problems: Problem[] }> {
  const { desired, problems, warnings } = resolveManifests(
    manifests,
    await session.cluster.discover(session),
    session.namespace,
    nameSuffix,
  );
  warnOf(session, warnings);
  return { desired, problems };
}
