import type { Service } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { containersOf, podLabelsOf } from "../model/pod-template.ts";
import { formatSelector, matches, selectorOf } from "../model/selector.ts";
import { itemsAt } from "../util/data.ts";
import { failed } from "./conditions.ts";
import type { Cause, Context, Health } from "./types.ts";

const ADDRESS_WAIT = 120_000;

/** Why traffic to the Service would reach none of these pods and workloads. */
export function routingFault(service: Service, candidates: readonly KubeObject[]): Cause | undefined {
  const selector = selectorOf(service);
  if (!selector || service.spec?.type === "ExternalName") return undefined;
  const selected = candidates.filter((candidate) => matches(selector, podLabelsOf(candidate)));
  if (selected.length === 0) {
    return {
      code: "selects-nothing",
      message: `it selects no pod and no workload's template: nothing has the labels ${formatSelector(selector)}`,
      hint: "Make spec.selector agree with the labels of a workload's spec.template.",
    };
  }
  const declared = new Set(
    selected
      .flatMap(containersOf)
      .flatMap((container) =>
        itemsAt(container, "ports").flatMap(({ name }) => (typeof name === "string" ? [name] : [])),
      ),
  );
  const unknown = service.spec?.ports?.find(
    ({ targetPort }) => typeof targetPort === "string" && targetPort !== "" && !declared.has(targetPort),
  );
  return (
    unknown && {
      code: "unknown-target-port",
      message: `port ${unknown.port} targets "${unknown.targetPort}", a name that none of the selected pods declares`,
      hint:
        declared.size > 0
          ? `They declare: ${[...declared].join(", ")}.`
          : "Name the container's port, or target its number.",
    }
  );
}

function externalAddressOf(object: KubeObject): string | undefined {
  const [first] = itemsAt(object, "status", "loadBalancer", "ingress");
  const address = first?.hostname ?? first?.ip;
  return typeof address === "string" ? address : undefined;
}

export function serviceHealth(service: Service, { backends, settings }: Context): Health {
  const fault = backends && !settings.skipEndpointValidation ? routingFault(service, backends.candidates) : undefined;
  if (fault) return backends?.mayAppear ? { state: "unverified", detail: fault.message, cause: fault } : failed(fault);
  if (service.spec?.type !== "LoadBalancer") return { state: "ready", detail: "in place" };

  const address = externalAddressOf(service);
  if (address) return { state: "ready", detail: `at ${address}` };
  const cause: Cause = {
    code: "no-address",
    message: "its load balancer has no address yet",
    hint: "Check the Service's events, and that the cluster has a load balancer controller.",
  };
  const health: Health = { state: "unverified", detail: cause.message, cause };
  return {
    state: "waiting",
    detail: "waiting for its load balancer's address",
    fallback: { after: settings.timeout ?? ADDRESS_WAIT, health },
  };
}

export function ingressHealth(ingress: KubeObject): Health {
  const address = externalAddressOf(ingress);
  return address
    ? { state: "ready", detail: `at ${address}` }
    : { state: "unverified", detail: "no controller has given it an address yet" };
}
