// Stand-ins for the Gateway API's CRDs. They validate nothing, and have only the defaults without which a route is ignored.
import type { Api, Json } from "./api.ts";
import { until } from "./shell.ts";

export const GATEWAY_GROUP = "gateway.networking.k8s.io";

const fields = (properties: object = {}): object => ({
  type: "object",
  "x-kubernetes-preserve-unknown-fields": true,
  properties,
});
const listOf = (properties?: object): object => ({ type: "array", items: fields(properties) });
const text = (value: string): object => ({ type: "string", default: value });

function routeSchema(rule: object = {}): object {
  const backendRefs = listOf({ group: text(""), kind: text("Service"), weight: { type: "integer", default: 1 } });
  const parentRefs = listOf({ group: text(GATEWAY_GROUP), kind: text("Gateway") });
  return fields({ spec: fields({ parentRefs, rules: listOf({ backendRefs, ...rule }) }) });
}

const EVERY_PATH = [{ path: { type: "PathPrefix", value: "/" } }];
const KINDS = [
  { kind: "GatewayClass", plural: "gatewayclasses", scope: "Cluster" },
  { kind: "Gateway", plural: "gateways" },
  { kind: "HTTPRoute", plural: "httproutes", schema: routeSchema({ matches: { ...listOf(), default: EVERY_PATH } }) },
  { kind: "GRPCRoute", plural: "grpcroutes", schema: routeSchema() },
  { kind: "TLSRoute", plural: "tlsroutes" },
  { kind: "BackendTLSPolicy", plural: "backendtlspolicies" },
  { kind: "ReferenceGrant", plural: "referencegrants", versions: ["v1", "v1beta1"] },
];

/** A forced server-side apply of the object at `path`. Any number of callers may repeat it at once. */
export function applyAt(send: Api["send"], path: string, object: Json): Promise<unknown> {
  const named = { ...object, metadata: { name: path.split("/").at(-1), ...object.metadata } };
  return send("PATCH", `${path}?force=true&fieldManager=rig`, named, "application/apply-patch+yaml");
}

/** Defines the Gateway API's kinds, and resolves once they are served. */
export async function installGatewayApi(send: Api["send"]): Promise<void> {
  for (const { kind, plural, scope = "Namespaced", schema = fields(), versions = ["v1"] } of KINDS) {
    const name = `${plural}.${GATEWAY_GROUP}`;
    const served = { served: true, subresources: { status: {} }, schema: { openAPIV3Schema: schema } };
    await applyAt(send, `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`, {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in for tests" } },
      spec: {
        group: GATEWAY_GROUP,
        scope,
        names: { kind, plural },
        versions: versions.map((version) => ({ name: version, storage: version === "v1", ...served })),
      },
    });
  }
  for (const { plural } of KINDS) {
    await until(() => send("GET", `/apis/${GATEWAY_GROUP}/v1/${plural}?limit=1`), { what: plural });
  }
}
