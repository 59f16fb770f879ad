// Keeps what a pod has written from the health rules until the redactor knows the pod's Secrets.
import type { RelatedObjects } from "../health/types.ts";
import { untilAborted, withTimeLimit } from "../kube/abort.ts";
import { ifAllowed } from "../kube/api-error.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import { isKind, type Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import {
  configMapNamesOf,
  containerStatusesOf,
  eventWithoutOutput,
  mayReadSecrets,
  secretNamesOf,
  withoutOutput,
} from "../model/pod-output.ts";
import { TYPES } from "../model/resource-type.ts";
import { secretValuesOf } from "../model/secret-values.ts";
import { learnEncryptedBehind } from "../release/behind.ts";

/** How long the read of a Secret may take. A verdict waits for it. */
const READ_LIMIT = 5000;

/** The reads that are under way, which the pods of a workload share. */
const reading = new WeakMap<ReadOnlyRuntime, Map<string, Promise<boolean>>>();

/** Does a read, or joins the one under way with this key. Resolves to whether it worked in time. */
function sharedRead(
  runtime: ReadOnlyRuntime,
  key: string,
  learn: (signal: AbortSignal) => Promise<void>,
): Promise<boolean> {
  const reads = reading.get(runtime) ?? new Map<string, Promise<boolean>>();
  const read =
    reads.get(key) ??
    withTimeLimit(runtime, READ_LIMIT, (signal) => untilAborted(learn(signal), signal))
      .then(() => true)
      .catch(() => false)
      .finally(() => reads.delete(key));
  reading.set(runtime, reads.set(key, read));
  return read;
}

function learnSecret(runtime: ReadOnlyRuntime, namespace: string | undefined, name: string): Promise<boolean> {
  return sharedRead(runtime, `Secret/${namespace}/${name}`, async (signal) => {
    const secret = await runtime.cluster.get({ type: TYPES.Secret, namespace, name }, { signal });
    if (secret) runtime.redactor.learn(secretValuesOf(secret));
  });
}

/** The ConfigMaps are read together, so that the record of a release that has several is read once. */
function learnConfigMaps(runtime: ReadOnlyRuntime, namespace: string | undefined, names: string[]): Promise<boolean> {
  return sharedRead(runtime, `ConfigMap/${namespace}/${names.join()}`, async (signal) => {
    const found = await Promise.all(
      names.map((name) => ifAllowed(runtime.cluster.get({ type: TYPES.ConfigMap, namespace, name }, { signal }))),
    );
    await learnEncryptedBehind(
      { ...runtime, signal },
      found.filter((one) => one !== undefined),
    );
  });
}

/**
 * Teaches the redactor the Secrets that a pod reads, and what SOPS had encrypted in its ConfigMaps, since it may print a
 * value that is not in the manifests. Resolves to what could not be read, in words.
 */
export async function learnSecretsOf(runtime: ReadOnlyRuntime, pod: KubeObject): Promise<string[]> {
  const { namespace } = pod.metadata;
  const names = secretNamesOf(pod);
  const [secrets, configMaps] = await Promise.all([
    Promise.all(names.map((name) => learnSecret(runtime, namespace, name))),
    learnConfigMaps(runtime, namespace, configMapNamesOf(pod)),
  ]);
  const unread = names.filter((_, index) => !secrets[index]).map((name) => `the Secret ${name}`);
  return configMaps ? unread : [...unread, "one of the pod's ConfigMaps"];
}

/** What one judgement may see. `reads` has the reads of Secrets that would let it see more. */
export type Screened = { object: KubeObject; related: RelatedObjects; reads: Set<Promise<unknown>> };

export type Screen = (object: KubeObject, related: RelatedObjects) => Screened;

/** A pod's Secrets are read when it first has output, and again for each new container, which may have newer values. */
export function createScreen(runtime: ReadOnlyRuntime): Screen {
  const byRun = new Map<string, boolean | Promise<unknown>>();

  function knowledgeOf(pod: Pod): boolean | Promise<unknown> {
    if (runtime.hidesPodOutput) return false;
    if (!mayReadSecrets(pod)) return true;
    const run = [pod.metadata.uid, ...containerStatusesOf(pod).map(({ containerID }) => containerID)].join(" ");
    const known = byRun.get(run) ?? learnSecretsOf(runtime, pod).then((unread) => byRun.set(run, unread.length === 0));
    byRun.set(run, known);
    return known;
  }

  return (object, related) => {
    const reads = new Set<Promise<unknown>>();
    const choose = <T>(owner: KubeObject, whole: T, masked: T): T => {
      const known = masked === whole || !isKind(owner, "Pod") || knowledgeOf(owner);
      if (typeof known !== "boolean") reads.add(known);
      return known === true ? whole : masked;
    };
    const shown = <T extends KubeObject>(one: T): T => choose(one, one, withoutOutput(one));
    const { childrenOf, eventsOf, failedPodsOf } = related;
    return {
      reads,
      object: shown(object),
      related: {
        ...related,
        childrenOf: (owner) => childrenOf(owner).map(shown),
        eventsOf: (owner) => eventsOf(owner).map((event) => choose(owner, event, eventWithoutOutput(event))),
        failedPodsOf: failedPodsOf && ((owner) => failedPodsOf(owner).map(shown)),
      },
    };
  };
}
