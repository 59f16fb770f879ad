import { expect, test } from "vitest";
import { deployment, service } from "../../test/support/manifests.ts";
import { named, observed } from "../../test/support/recorded.ts";
import { routingOf } from "../health/service.ts";
import { keyOf } from "../model/object.ts";
import { backendFindings, type RoutingFinding, serviceFindings } from "./routing.ts";

const verdictOf = (findings: RoutingFinding[]) =>
  findings.map(({ breaks }) => (breaks ? "refused" : "warning")).join() || "fine";
const byKey = (objects: any[]) => new Map(objects.map((object) => [keyOf(observed(object)), observed(object)]));

const KINDS = {
  Ingress: (name: string, port = 80, path = "/") =>
    named("networking.k8s.io/v1", "Ingress", "front", {
      spec: {
        rules: [{ host: "shop", http: { paths: [{ path, backend: { service: { name, port: { number: port } } } }] } }],
      },
    }),
  HTTPRoute: (name: string, port = 80, value = "/") =>
    named("gateway.networking.k8s.io/v1", "HTTPRoute", "front", {
      spec: { hostnames: ["shop"], rules: [{ matches: [{ path: { value } }], backendRefs: [{ name, port }] }] },
    }),
};
const meant = (object: any) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { "tiderun.dev/wait": "false" } },
});

for (const [kind, to] of Object.entries(KINDS))
  test.each<[string, string, { before?: any; after: any; leaving?: any[]; services?: any[] }]>([
    ["stays as it is", "fine", { before: to("web"), after: to("web") }],
    ["moves to a misspelt Service", "refused", { before: to("web"), after: to("wbe") }],
    ["means to", "warning", { before: to("web"), after: meant(to("wbe")) }],
    ["is renamed, and misspells it", "refused", { after: to("wbe"), leaving: [to("web")] }],
    ["loses its Service to a prune", "refused", { before: to("web"), after: to("web"), services: [] }],
    ["moves to a port that is not there", "refused", { before: to("web"), after: to("web", 81) }],
    ["is new, with such a port", "refused", { after: to("web", 81) }],
    ["is new, for another release's Service", "warning", { after: to("other") }],
    ["gains a path for one", "warning", { before: to("web"), after: to("other", 80, "/other") }],
    ["was broken already", "warning", { before: to("web", 81), after: to("web", 81) }],
  ])(`an ${kind} that %s is %s`, (_, expected, { before, after, leaving = [], services = [service()] }) => {
    const route = { before: before && observed(before), after: observed(after), isChanged: true };
    const known = {
      before: byKey([service()]),
      after: byKey(services),
      own: new Set(byKey(services).keys()),
      unknown: new Set<string>(),
    };
    expect(
      verdictOf(
        backendFindings(
          [route],
          leaving.map((one) => observed(one)),
          known,
          false,
        ),
      ),
    ).toBe(expected);
  });

const ports = (...targets: (string | number)[]) =>
  service({ spec: { ports: targets.map((targetPort, index) => ({ port: 80 + index, targetPort })) } });
const stray = service({ spec: { selector: { app: "wbe" } } });

test.each<[string, string, { before?: any; after: any; workloads?: any[]; rolls?: boolean; isOnTrial?: boolean }]>([
  ["moves to an undeclared number", "refused", { before: ports(8080), after: ports(8081) }],
  ["does so with a new template", "warning", { before: ports(8080), after: ports(8081), rolls: true }],
  ["moves between undeclared numbers", "warning", { before: ports(8082), after: ports(8081) }],
  ["is new, with an undeclared number", "warning", { after: ports(8081) }],
  ["moves to an unknown name", "refused", { before: ports("http"), after: ports("htp") }],
  ["gains a stale port", "judged", { before: ports("http"), after: ports("http", "metrics") }],
  ["loses its workload to a prune", "refused", { before: service(), after: service(), workloads: [] }],
  ["gets a wrong selector", "refused", { before: service(), after: stray }],
  ["is new, and selects nothing", "failed", { after: stray }],
  ["selected nothing already", "judged", { before: stray, after: stray }],
  ["selected nothing in a deploy that failed", "failed", { before: stray, after: stray, isOnTrial: true }],
])("a Service that %s is %s", (_, expected, { before, after, workloads = [deployment()], rolls, isOnTrial }) => {
  const web = observed(deployment());
  const transition = { before: before && observed(before), after: observed(after), isChanged: true, isOnTrial };
  const selectable = {
    before: [web],
    after: workloads.map((one) => observed(one)),
    rolled: new Set(rolls ? [keyOf(web)] : []),
    mayAppear: false,
  };
  const { findings, backends } = serviceFindings(transition, selectable);
  const judged = backends && routingOf(transition.after, backends)?.certain ? "failed" : "judged";
  expect(findings.length > 0 ? verdictOf(findings) : judged).toBe(expected);
});
