// The objects that `expose` and `shard` start from: those of files, with no cluster, or live ones.
import { type Session, warnOf } from "../../kube/runtime.ts";
import { checkAnnotations } from "../../model/annotations.ts";
import { isDnsName } from "../../model/exposure.ts";
import { isKind } from "../../model/kinds.ts";
import { groupKindOf, type KubeObject, nameOf } from "../../model/object.ts";
import { misuse, Refusal, refuseIfAny } from "../../model/problem.ts";
import { type ResourceType, SHORT_NAMES, TYPES, typeSpelled } from "../../model/resource-type.ts";
import { type InputOptions, loadManifests } from "../../sources/load.ts";
import type { ClusterOptions } from "../options.ts";
import { operate } from "../session.ts";
import { refuseDecrypted } from "./encrypted.ts";
import { type GeneratorOutput, type GeneratorResult, offline } from "./result.ts";

export type SourceOptions = ClusterOptions &
  Pick<
    InputOptions,
    | "files"
    | "recursive"
    | "kustomize"
    | "objects"
    | "stdin"
    | "parameters"
    | "parameterFiles"
    | "ignoreUnknownParameters"
  > & {
    /** `TYPE/NAME`. With manifests that hold only one candidate, it may be left out. */
    target?: string;
  };

export type TypeAndName = { type: ResourceType; name: string };

export const SOURCE_TYPES: readonly ResourceType[] = [
  TYPES.Deployment,
  TYPES.StatefulSet,
  TYPES.DaemonSet,
  TYPES.ReplicaSet,
  TYPES.ReplicationController,
  TYPES.Pod,
  TYPES.Service,
];

function parseTarget(text: string, types: readonly ResourceType[]): TypeAndName {
  const [, word = "", name = ""] = /^([^/]*)\/(.*)$/s.exec(text) ?? [];
  const type = typeSpelled(word, types);
  if (type && isDnsName(name)) return { type, name };
  const known = types.map((one) => `${one.kind.toLowerCase()} (${SHORT_NAMES.get(one)})`).join(", ");
  throw misuse(`${JSON.stringify(text)} is not TYPE/NAME, as deployment/web is`, `TYPE can be: ${known}.`);
}

export function isOfType(object: KubeObject, ...types: readonly ResourceType[]): boolean {
  return isKind(object, ...types.map(groupKindOf));
}

/** Returns the one object in `matching`. With none or several, it throws an error that lists the choices. */
export function theOnly(matching: readonly KubeObject[], candidates: readonly KubeObject[], what: string): KubeObject {
  const [first, ...more] = matching;
  if (first && more.length === 0) return first;
  const names = (first ? matching : candidates).map(
    (object) => nameOf(object) + (object.metadata.namespace ? ` in ${object.metadata.namespace}` : ""),
  );
  const listed = `${names.slice(0, 20).join(", ")}${names.length > 20 ? ", and more" : ""}`;
  if (first) throw misuse(`The manifests hold more than one ${what}: ${listed}`, "Choose with TYPE/NAME, or with -n.");
  const hint = listed ? { hint: `They hold ${listed}.` } : {};
  throw new Refusal({ code: "workload-not-found", message: `The manifests hold no ${what}`, ...hint });
}

export function isInNamespace({ metadata }: KubeObject, namespace: string | undefined): boolean {
  return !namespace || !metadata.namespace || metadata.namespace === namespace;
}

type Generators = {
  fromFiles: (objects: KubeObject[], target: TypeAndName | undefined) => GeneratorOutput;
  fromCluster: (session: Session, target: TypeAndName) => Promise<GeneratorOutput>;
};

/** Runs a generator on files, or else on the cluster. `configure` checks the options, before anything is read. */
export async function generateFrom(
  options: SourceOptions,
  types: readonly ResourceType[],
  configure: () => Generators,
): Promise<GeneratorResult> {
  const {
    files,
    recursive,
    kustomize,
    objects,
    stdin,
    parameters,
    parameterFiles,
    ignoreUnknownParameters,
    namespace,
  } = options;
  let live: ((session: Session) => Promise<GeneratorOutput>) | undefined;
  const local = await offline(options, async (signal) => {
    const target = options.target === undefined ? undefined : parseTarget(options.target, types);
    const { fromFiles, fromCluster } = configure();
    if (!files && !kustomize && !objects) {
      if (!target) throw misuse("No workload is given", "Write deployment/web, or -f FILE.");
      live = (session) => fromCluster(session, target);
      return { objects: [], notes: [] };
    }
    const input = { files, recursive, kustomize, objects, stdin, parameters, parameterFiles, ignoreUnknownParameters };
    const { manifests, problems, warnings, encrypted } = await loadManifests(input, { namespace, signal });
    refuseIfAny([...problems, ...manifests.flatMap((manifest) => checkAnnotations(manifest).problems)]);
    const made = fromFiles(
      manifests.map(({ object }) => object),
      target,
    );
    refuseDecrypted(made.objects, { encrypted });
    return { ...made, warnings: [...warnings, ...(made.warnings ?? [])] };
  });
  const make = live;
  if (!make) return local;
  return operate(options, { manifests: [] as KubeObject[] }, async (session) => {
    const { objects: manifests, notes, warnings = [] } = await make(session);
    for (const message of notes) session.emit({ type: "note", message });
    warnOf(session, warnings);
    return { outcome: "succeeded", manifests };
  });
}
