// What an Ingress refers to.
import { at, itemsAt, numberAt, textAt } from "../util/data.ts";
import type { KubeObject } from "./object.ts";

/** One backend of an Ingress. `url` is the host and path, and is absent for the default backend. */
export type IngressBackend = { url?: string; service: string; port?: string | number };

export function backendsOf(ingress: KubeObject): IngressBackend[] {
  const backendAt = (backend: unknown, url?: string): IngressBackend[] => {
    const service = textAt(backend, "service", "name");
    const port = textAt(backend, "service", "port", "name") ?? numberAt(backend, "service", "port", "number");
    return service ? [{ url, service, port }] : [];
  };
  return [
    ...itemsAt(ingress, "spec", "rules").flatMap((rule) =>
      itemsAt(rule, "http", "paths").flatMap((path) =>
        backendAt(path.backend, `${textAt(rule, "host") ?? "*"}${textAt(path, "path") ?? "/"}`),
      ),
    ),
    ...backendAt(at(ingress, "spec", "defaultBackend")),
  ];
}

export function tlsSecretsOf(ingress: KubeObject): string[] {
  return itemsAt(ingress, "spec", "tls").flatMap((tls) => textAt(tls, "secretName") || []);
}

export const INGRESS = "Ingress.networking.k8s.io";
