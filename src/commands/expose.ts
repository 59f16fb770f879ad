import type { Session } from "../kube/runtime.ts";
import { isExposable } from "../model/expose-annotations.ts";
import { parsePortReference } from "../model/exposure.ts";
import { isKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { misuse, Refusal } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { exposeObject, type Exposure } from "../plan/expose/objects.ts";
import { withValue } from "../util/data.ts";
import { resolveTargets } from "../workloads/targets.ts";
import { notFound } from "../workloads/workload.ts";
import { exposureOf, type ExposureOptions } from "./generators/options.ts";
import type { GeneratorOutput, GeneratorResult } from "./generators/result.ts";
import { type ServiceOptions, serviceOptionsOf } from "./generators/service-options.ts";
import {
  generateFrom,
  isInNamespace,
  isOfType,
  SOURCE_TYPES,
  type SourceOptions,
  theOnly,
  type TypeAndName,
} from "./generators/source.ts";
import { badOption } from "./validate.ts";

export type ExposeOptions = SourceOptions & ExposureOptions & ServiceOptions & { targetPort?: number | string };

function withTargetPort(exposure: Exposure, targetPort: ExposeOptions["targetPort"]): Exposure {
  if (targetPort === undefined) return exposure;
  const target = parsePortReference(String(targetPort));
  if (target === undefined) throw badOption("--target-port", targetPort, "a number from 1 to 65535, or a port's name");
  const [request, ...more] = exposure.ports ?? [];
  if (exposure.allPorts || more.length > 0 || request?.target !== undefined)
    throw misuse("--target-port goes with one --port, which is a number", "For several, write --port 80:8080 each.");
  return { ...exposure, ports: [{ ...request, target }] };
}

function exposeChecked(object: KubeObject, exposure: Exposure, { targetPort }: ExposeOptions): GeneratorOutput {
  if (isKind(object, "Service")) {
    const { host, type, allPorts, ports = [] } = exposure;
    if (host === undefined) throw misuse("For a Service there is only an Ingress to print, and that needs --host");
    const shapesService = [type, exposure.selector, ...Object.values(exposure.spec ?? {})].some(Boolean);
    if (
      shapesService ||
      (exposure.protocol ?? "TCP") !== "TCP" ||
      allPorts ||
      targetPort !== undefined ||
      ports.length > 1 ||
      (ports[0]?.port && ports[0].target)
    )
      throw misuse(
        "An Ingress leads to one port of the Service as it is",
        "Give only --port, with its number or name.",
      );
  }
  return exposeObject(object, exposure);
}

function findInFiles(objects: readonly KubeObject[], target: TypeAndName | undefined, namespace?: string): KubeObject {
  const candidates = objects.filter((object) => isOfType(object, ...SOURCE_TYPES));
  const here = candidates.filter((object) => isInNamespace(object, namespace));
  if (!target) return theOnly(here.some(isExposable) ? here.filter(isExposable) : here, candidates, "workload");
  const named = here.filter((object) => isOfType(object, target.type) && object.metadata.name === target.name);
  return theOnly(named, candidates, `${target.type.kind}/${target.name}`);
}

async function findLive(session: Session, { type, name }: TypeAndName): Promise<KubeObject> {
  const { cluster, namespace } = session;
  // A Deployment is resolved as a rollout target, because its name may stand for a blue-green version.
  const [live] =
    type === TYPES.Deployment
      ? await resolveTargets(cluster, { words: [`deployment/${name}`] }, { namespace }, session)
      : [await cluster.get({ type, namespace, name }, session)];
  if (!live) throw new Refusal(notFound({ ...type, namespace, name }));
  return withValue(live, ["metadata", "namespace"], undefined);
}

/** The Service, and with a host the Ingress, for a workload, a Pod or a Service. It writes nothing. */
export function expose(options: ExposeOptions): Promise<GeneratorResult> {
  return generateFrom(options, SOURCE_TYPES, () => {
    const exposure = withTargetPort({ ...exposureOf(options), ...serviceOptionsOf(options) }, options.targetPort);
    return {
      fromFiles: (objects, target) => exposeChecked(findInFiles(objects, target, options.namespace), exposure, options),
      fromCluster: async (session, target) => exposeChecked(await findLive(session, target), exposure, options),
    };
  });
}
