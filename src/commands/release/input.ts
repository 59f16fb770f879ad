// A deploy's manifests, loaded from the user's files.
import type { Input } from "../../engine/profile.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import type { Problem } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { secretValuesOf } from "../../model/secret-values.ts";
import { withoutIdleHooks } from "../../plan/helm-hooks.ts";
import { type InputOptions, loadManifests } from "../../sources/load.ts";
import { fieldsAt } from "../../util/data.ts";

export type LoadedInput = Input & { problems: Problem[]; generated: Record<string, string> };

/** `generated` gives the Template parameters that earlier deploys made up. */
export async function loadInput(
  session: Session,
  options: InputOptions,
  generated?: () => Promise<Record<string, string>>,
): Promise<LoadedInput> {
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
    ...loaded.manifests.flatMap(({ object }) => secretValuesOf(object)),
    ...Object.values(loaded.generated),
  ]);
  const { manifests, warnings } = withoutIdleHooks(loaded.manifests);
  warnOf(session, [...loaded.warnings, ...warnings]);
  return { ...loaded, manifests };
}
