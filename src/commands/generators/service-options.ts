// Checks the options that `expose` has from kubectl's command.
import { isIP } from "node:net";
import { PROTOCOLS } from "../../model/exposure.ts";
import { parseLabel } from "../../model/selector.ts";
import type { Exposure } from "../../plan/expose/objects.ts";
import { badOption } from "../validate.ts";

export type ServiceOptions = {
  /** `TCP`, `UDP` or `SCTP`, for the ports that name none. */
  protocol?: string;
  /** The new objects' labels, as `key=value,key=value`. */
  labels?: string;
  /** The Service's selector, in the same form. */
  selector?: string;
  /** An address, or `None` for a headless Service. */
  clusterIp?: string;
  externalIp?: string;
  loadBalancerIp?: string;
  /** `None` or `ClientIP`. */
  sessionAffinity?: string;
};

function choice<T extends string>(flag: string, text: string | undefined, choices: readonly T[]): T | undefined {
  const chosen = choices.find((known) => known.toLowerCase() === text?.toLowerCase());
  if (text && !chosen) throw badOption(flag, text, choices.join(" or "));
  return chosen;
}

function labelsIn(flag: string, text: string | undefined): Record<string, string> | undefined {
  if (!text) return undefined;
  const pairs = text.split(",").map(parseLabel);
  if (pairs.every((pair) => pair !== undefined)) return Object.fromEntries(pairs);
  throw badOption(flag, text, "valid labels, as in app=web,tier=front");
}

function address(flag: string, text: string | undefined): string | undefined {
  if (text && !isIP(text)) throw badOption(flag, text, "an IP address");
  return text || undefined;
}

/** As in kubectl, an empty value is the same as none. */
export function serviceOptionsOf(options: ServiceOptions): Pick<Exposure, "protocol" | "labels" | "selector" | "spec"> {
  const externalIp = address("--external-ip", options.externalIp);
  return {
    protocol: choice("--protocol", options.protocol, PROTOCOLS),
    labels: labelsIn("--labels", options.labels),
    selector: labelsIn("--selector", options.selector),
    spec: {
      clusterIP: options.clusterIp === "None" ? "None" : address("--cluster-ip", options.clusterIp),
      externalIPs: externalIp && [externalIp],
      loadBalancerIP: address("--load-balancer-ip", options.loadBalancerIp),
      sessionAffinity: choice("--session-affinity", options.sessionAffinity, ["None", "ClientIP"]),
    },
  };
}
