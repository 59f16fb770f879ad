import type { Address } from "../kube/types.ts";
import { TYPES } from "../model/resource-type.ts";

/**
 * The objects whose UID can tell clusters apart, and key the digests, while a release has no record. The first that the
 * account can read is used. An account with no rights outside its namespace can usually read the first.
 */
export function anchorsIn(namespace: string): Map<string, Address> {
  const addresses = [
    { type: TYPES.ConfigMap, namespace, name: "kube-root-ca.crt" },
    { type: TYPES.ServiceAccount, namespace, name: "default" },
    { type: TYPES.Namespace, name: namespace },
    { type: TYPES.Namespace, name: "kube-system" },
  ];
  return new Map(addresses.map((address) => [`${address.type.kind}/${address.name}`, address]));
}
