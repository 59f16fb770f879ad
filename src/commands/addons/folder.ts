// Loads a folder of add-ons. Each top-level file or folder is one.

import { relative, sep } from "node:path";
import type { Input } from "../../engine/profile.ts";
import { Refusal, refuseIfAny } from "../../model/problem.ts";
import { type ReleaseSession, storeOf } from "../../release/access.ts";
import type { Store } from "../../release/store.ts";
import { isFolder } from "../../sources/folder.ts";
import { filesAt } from "../../sources/sources.ts";
import { groupBy } from "../../util/data.ts";
import { loadInput, withGivenFiles } from "../release/input.ts";

/** Refuses the whole folder while any file in it cannot be read, since what that file holds would look removed. */
export async function loadFolder(session: ReleaseSession, folder: string): Promise<Input> {
  if (!(await isFolder(folder)))
    throw new Refusal({ code: "unreadable-input", source: folder, message: "there is no such folder" });
  const files = await filesAt(folder, { recursive: true });
  let stored: Promise<Store> | undefined;
  // Two add-ons may each have a parameter of one name, so a generated value is recorded under both names.
  const generatedFor = async (addon: string): Promise<Record<string, string>> => {
    const { generated = {} } = (await (stored ??= storeOf(session, "addons"))).head;
    const own = Object.entries(generated).filter(([name]) => name.startsWith(`${addon}/`));
    return Object.fromEntries(own.map(([name, value]) => [name.slice(addon.length + 1), value]));
  };
  const inputs = await Promise.all(
    [...groupBy(files, (file) => relative(folder, file).split(sep)[0] ?? "")].map(async ([addon, own]) => ({
      addon,
      ...(await loadInput(session, { files: own }, { generated: () => generatedFor(addon) })),
    })),
  );
  // An add-on may hold no objects. Whether that looks like an accident is for the checks to say.
  refuseIfAny(inputs.flatMap(({ problems }) => problems).filter(({ code }) => code !== "no-objects"));
  const manifests = inputs.flatMap(({ addon, manifests: own }) => own.map((manifest) => ({ ...manifest, addon })));
  const generated = inputs.flatMap(({ addon, generated: own }) =>
    Object.entries(own).map(([name, value]) => [`${addon}/${name}`, value] as const),
  );
  const read = inputs.flatMap((input) => input.files);
  const encrypted = inputs.flatMap((input) => input.encrypted ?? []);
  session.redactor.learnEncrypted(encrypted);
  if (manifests.length > 0)
    return withGivenFiles({ manifests, generated: Object.fromEntries(generated), files: read, encrypted }, [folder]);
  const hint = "To remove them all, use tiderun delete.";
  throw new Refusal({ code: "no-objects", source: folder, message: "the folder holds no add-ons", hint });
}
