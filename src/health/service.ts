import type { Service } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import { formatSelector, selectorOf } from "../model/selector.ts";
import { itemsAt } from "../util/data.ts";
import { failed } from "./conditions.ts";
import { selectorMatch } from "./service-selection.ts";
import type { Backends, Cause, HealthContext, Health } from "./types.ts";

const ADDRESS_WAIT = 120_000;

/** `certain` says that no traffic can arrive. Otherwise the pods may yet gain a label, or another port works. */
export type RoutingProblem = Cause & { certain: boolean };

function portProblem(service: Service, selected: readonly KubeObject[]): RoutingProblem | undefined {
  const declared = new Set(
    selected
      .flatMap(containersOf)
      .flatMap((container) =>
        itemsAt(container, "ports").flatMap(({ name }) => (typeof name === "string" ? [name] : [])),
      ),
  );
  const ports = service.spec?.ports ?? [];
  const unknown = ports.filter(
    ({ targetPort }) => typeof targetPort === "string" && targetPort !== "" && !declared.has(targetPort),
  );
  const [first] = unknown;
  return (
    first && {
      code: "unknown-target-port",
      message: `port ${first.port} targets "${first.targetPort}", a name that none of the selected pods declares`,
      hint:
        declared.size > 0
          ? `They declare: ${[...declared].join(", ")}.`
          : "Name the container's port, or target its number.",
      certain: unknown.length === ports.length,
    }
  );
}

/** Why some or all of the traffic to the Service would reach none of these pods and workloads. */
export function routingProblem(service: Service, candidates: readonly KubeObject[]): RoutingProblem | undefined {
  const selector = selectorOf(service);
  if (!selector || service.spec?.type === "ExternalName") return undefined;
  const selected = candidates.filter((candidate) => selectorMatch(selector, candidate) === "yes");
  if (selected.length > 0) return portProblem(service, selected);

  const labels = formatSelector(selector);
  const possible = candidates.filter((candidate) => selectorMatch(selector, candidate) === "later");
  if (!possible[0]) {
    return {
      code: "selects-nothing",
      message: `it selects no pod and no workload's template: nothing has the labels ${labels}`,
      hint: "Make spec.selector agree with the labels of a workload's spec.template.",
      certain: true,
    };
  }
  const ports = portProblem(service, possible);
  if (ports?.certain) return ports;
  return {
    code: "selects-nothing",
    message: `it selects no pod yet: those of ${nameOf(possible[0])} have only some of the labels ${labels}`,
    hint: "If nothing adds the others to a running pod, make spec.selector agree with the workload's spec.template.",
    certain: false,
  };
}

/** A Service's fault, weighed by all that is known of its backends. One that is not `certain` is a warning. */
export function routingOf(service: Service, backends: Backends): RoutingProblem | undefined {
  const { candidates, mayAppear, hasReadyEndpoint, workedBefore, wasBroken } = backends;
  const fault = routingProblem(service, candidates);
  if (!fault || (fault.code === "selects-nothing" && hasReadyEndpoint && !workedBefore)) return undefined;
  return { ...fault, certain: !mayAppear && !wasBroken && (fault.certain || workedBefore === true) };
}

function externalAddressOf(object: KubeObject): string | undefined {
  const [first] = itemsAt(object, "status", "loadBalancer", "ingress");
  const address = first?.hostname ?? first?.ip;
  return typeof address === "string" ? address : undefined;
}

function addressHealth(service: Service, { settings, policy }: HealthContext): Health {
  if (service.spec?.type !== "LoadBalancer") return { state: "ready", detail: "in place" };

  const address = externalAddressOf(service);
  if (address) return { state: "ready", detail: `at ${address}` };
  const cause: Cause = {
    code: "no-address",
    message: "its load balancer has no address yet",
    hint: "Check the Service's events, and that the cluster has a load balancer controller.",
  };
  const detail = "waiting for its load balancer's address";
  if (policy.requiresAddress) return { state: "waiting", detail, cause };
  const health: Health = { state: "unverified", detail: cause.message, cause };
  return { state: "waiting", detail, fallback: { after: settings.timeout ?? ADDRESS_WAIT, health } };
}

export function serviceHealth(service: Service, context: HealthContext): Health {
  const { backends, settings, policy } = context;
  const fault = backends && !settings.skipEndpointValidation ? routingOf(service, backends) : undefined;
  if (!fault) return addressHealth(service, context);
  if (policy.requiresAddress && service.spec?.type === "LoadBalancer") {
    const health = addressHealth(service, context);
    if (health.state === "waiting") return health;
  }
  const hasNoPods =
    fault.code === "selects-nothing" && !backends?.hasReadyEndpoint && service.spec?.type !== "LoadBalancer";
  return fault.certain && (hasNoPods || !policy.toleratesRoutingFaults)
    ? failed(fault)
    : { state: "unverified", detail: fault.message, cause: fault };
}

export function ingressHealth(ingress: KubeObject): Health {
  const address = externalAddressOf(ingress);
  return address
    ? { state: "ready", detail: `at ${address}` }
    : { state: "unverified", detail: "no controller has given it an address yet" };
}
