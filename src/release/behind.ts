// What a command takes from the records of the releases behind its objects.
import { healthRuleFor, prepareRules } from "../health/rules.ts";
import { hasCode } from "../kube/api-error.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import type { HealthRule } from "../model/judging.ts";
import { type ReleaseId, releaseMarkOf } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { Head } from "../model/record.ts";
import { uniqueBy } from "../util/data.ts";
import { learnEncrypted } from "./encrypted.ts";
import { currentJudging } from "./revisions.ts";
import { readStore } from "./store.ts";

/** The rule that an object's release has for it, ready to be evaluated. */
export type RuleOf = (object: KubeObject) => HealthRule | undefined;

function releaseIn(mark = ""): ReleaseId | undefined {
  const [namespace, name] = mark.split("/");
  return namespace && name ? { namespace, name } : undefined;
}

/** The releases that these objects say they belong to. */
export function releasesBehind(objects: readonly KubeObject[]): ReleaseId[] {
  return [...new Set(objects.map(releaseMarkOf))].flatMap((mark) => releaseIn(mark) ?? []);
}

/** Reads a record's head, and teaches the redactor its encrypted values. One that is missing or damaged has no `head`. */
async function readHead(
  { cluster, signal, redactor }: ReadOnlyRuntime,
  release: ReleaseId,
): Promise<{ head?: Head; isForbidden?: boolean }> {
  try {
    const store = await readStore(cluster, release, { signal });
    if (store) await learnEncrypted(store, redactor);
    return { head: store?.head };
  } catch (error) {
    if (error instanceof Refusal || hasCode(error, 403)) return { isForbidden: hasCode(error, 403) };
    throw error;
  }
}

/** Teaches the redactor the encrypted values of these releases. Resolves to those whose records the account may not read. */
export async function learnEncryptedOf(runtime: ReadOnlyRuntime, releases: readonly ReleaseId[]): Promise<ReleaseId[]> {
  const distinct = uniqueBy(releases, ({ name, namespace }) => `${namespace}/${name}`);
  const reads = await Promise.all(distinct.map((release) => readHead(runtime, release)));
  return distinct.filter((_, index) => reads[index]?.isForbidden);
}

/** The same for the releases that wrote these objects. `own` is one whose record the command reads anyway. */
export async function learnEncryptedBehind(
  runtime: ReadOnlyRuntime,
  objects: readonly KubeObject[],
  own?: ReleaseId,
): Promise<void> {
  await learnEncryptedOf(
    runtime,
    releasesBehind(objects).filter(({ name, namespace }) => name !== own?.name || namespace !== own.namespace),
  );
}

/**
 * Reads the records of the releases that these objects say they belong to. One read gives both the health rules and the
 * encrypted values, which the objects' templates and their pods' logs may hold.
 */
export async function readReleasesBehind(runtime: ReadOnlyRuntime, objects: readonly KubeObject[]): Promise<RuleOf> {
  const rules = new Map<string | undefined, readonly HealthRule[] | undefined>();
  await Promise.all(
    [...new Set(objects.map(releaseMarkOf))].map(async (mark) => {
      const release = releaseIn(mark);
      const head = release && (await readHead(runtime, release)).head;
      rules.set(mark, currentJudging(head?.revisions ?? [])?.health);
    }),
  );
  const ruleOf: RuleOf = (object) => healthRuleFor(object, rules.get(releaseMarkOf(object)));
  await prepareRules(objects.flatMap((object) => ruleOf(object) ?? []));
  return ruleOf;
}
