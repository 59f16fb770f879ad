import type { AnnotationRule } from "./annotation-rule.ts";
import {
  HOST_FORMS,
  isHost,
  parsePorts,
  parseServiceType,
  PORT_FORMS,
  type PortRequest,
  SERVICE_TYPES,
  type ServiceType,
} from "./exposure.ts";
import { isKind, isWorkload } from "./kinds.ts";
import type { KubeObject } from "./object.ts";

export const EXPOSE = "tiderun.dev/expose";
/**
 * The annotation that names the workload of a generated Service or Ingress. It lets rendered manifests be loaded again.
 */
export const GENERATED_FOR = "tiderun.dev/generated-for";

export type ExposeSettings = {
  expose?: { ports?: PortRequest[]; allPorts?: boolean };
  exposeType?: ServiceType;
  exposeHost?: string;
};

export function isExposable(object: KubeObject): boolean {
  return isWorkload(object) || isKind(object, "Pod");
}

const on = { kinds: "a workload or a Pod", test: isExposable };

function readExpose(value: string): ExposeSettings | undefined {
  if (value === "false") return {};
  if (value === "true" || value === "all") return { expose: { allPorts: value === "all" } };
  // Words such as `yes` are refused. They are valid port names, but far more likely to be meant as a boolean.
  const ports = /^(yes|no|on|off)$/.test(value) ? undefined : parsePorts(value);
  return ports && { expose: { ports } };
}

export const EXPOSE_RULES: Readonly<Record<string, AnnotationRule<ExposeSettings>>> = {
  [EXPOSE]: { on, valid: `"true", "false", all, or ports with commas between, each ${PORT_FORMS}`, read: readExpose },
  [`${EXPOSE}-type`]: {
    on,
    valid: SERVICE_TYPES.join(", "),
    read: (value) => parseServiceType(value) && { exposeType: parseServiceType(value) },
  },
  [`${EXPOSE}-host`]: { on, valid: HOST_FORMS, read: (value) => (isHost(value) ? { exposeHost: value } : undefined) },
  [GENERATED_FOR]: { valid: "whatever tiderun wrote", read: () => ({}) },
};
