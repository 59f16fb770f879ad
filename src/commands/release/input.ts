// A deploy's manifests, loaded from the user's files.
import type { Input } from "../../engine/profile.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import type { Manifest } from "../../model/object.ts";
import type { Head } from "../../model/record.ts";
import { TYPES } from "../../model/resource-type.ts";
import { secretValuesOf } from "../../model/secret-values.ts";
import { sortOutHooks } from "../../plan/helm-hooks.ts";
import { givenFilesOf, withPortableFiles } from "../../sources/given-files.ts";
import { type InputOptions, type LoadContext, type Loaded, loadManifests } from "../../sources/load.ts";
import { fieldsAt } from "../../util/data.ts";

export type LoadedInput = Input &
  Pick<Loaded, "problems" | "generated" | "files"> & {
    /** The Helm hooks that `delete` and `rollback` are to run. */
    hooks: Manifest[];
    /** What it was loaded with. */
    context: LoadContext;
    /** For charts, which saw the release before the lock was held: loads it again if the record has changed since. */
    refresh?: (head: Head) => Promise<LoadedInput | undefined>;
  };

/** `context` has what the release's record knows, such as the Template parameters that earlier deploys made up. */
export async function loadInput(
  session: Session,
  options: InputOptions,
  context: LoadContext = {},
): Promise<LoadedInput> {
  const { cluster, namespace, signal, redactor } = session;
  // Starts discovery early. A rejection is ignored here, because the later caller that awaits it reports it.
  cluster.discover(session).catch(() => undefined);
  const ejsonKeys = async (): Promise<Record<string, string> | undefined> => {
    const secret = await cluster.get({ type: TYPES.Secret, namespace, name: "ejson-keys" }, session);
    return (
      secret && Object.fromEntries(Object.entries(fieldsAt(secret, "data")).map(([key, value]) => [key, String(value)]))
    );
  };
  const loaded = await loadManifests(options, { ...context, namespace, signal, ejsonKeys });
  redactor.learnEncrypted(loaded.encrypted);
  redactor.learn([
    ...loaded.manifests.flatMap(({ object }) => secretValuesOf(object)),
    ...Object.values(loaded.generated),
  ]);
  const { manifests, hooks, warnings } = sortOutHooks(loaded.manifests, context.releaseName !== undefined);
  warnOf(session, [...loaded.warnings, ...warnings]);
  return { ...loaded, manifests, hooks, context };
}

/** The input with what the guard against a missed file needs. `paths` are the files and folders that were given. */
export async function withGivenFiles<T extends Input & Pick<Loaded, "files">>(
  input: T,
  paths: readonly string[] = [],
): Promise<T> {
  const given = await givenFilesOf(paths, input.files);
  return { ...input, given, manifests: withPortableFiles(input.manifests, given) };
}
