import { describe, expect, test } from "vitest";
import { deployment, serverPod, service, statefulSet } from "../../test/support/manifests.ts";
import { expose, type ExposeOptions } from "./expose.ts";
import { render } from "./render.ts";

const HTTP = { name: "http", containerPort: 8080 };
const SEVERAL = [HTTP, { containerPort: 53, protocol: "UDP" }, { containerPort: 53 }];
const withPorts = (ports: object[]) => deployment({ container: { ports } });

test.each<[object[], ExposeOptions, object[]]>([
  [SEVERAL, {}, [{ name: "http", port: 8080, targetPort: "http" }]],
  [[{ containerPort: 3000 }], { ports: [80] }, [{ port: 80, targetPort: 3000 }]],
  [SEVERAL, { ports: [53] }, [{ port: 53, targetPort: 53 }]],
  [SEVERAL, { ports: ["5353/udp"] }, [{ port: 5353, targetPort: 53, protocol: "UDP" }]],
  [[HTTP], { ports: [80], targetPort: 9000 }, [{ port: 80, targetPort: 9000 }]],
  [[HTTP], { targetPort: "http" }, [{ name: "http", port: 8080, targetPort: "http" }]],
  [[], { ports: [80] }, [{ port: 80, targetPort: 80 }]],
  [
    [HTTP],
    { ports: ["80:http,81:8080"] },
    [
      { name: "http", port: 80, targetPort: "http" },
      { name: "port-81", port: 81, targetPort: "http" },
    ],
  ],
  [
    SEVERAL,
    { allPorts: true },
    [
      { name: "http", port: 8080, targetPort: "http" },
      { name: "port-53-udp", port: 53, targetPort: 53, protocol: "UDP" },
      { name: "port-53", port: 53, targetPort: 53 },
    ],
  ],
])("the ports %j, with %j", async (declared, options, ports) => {
  const { manifests } = await expose({ objects: [withPorts(declared)], ...options });
  expect(manifests.map(({ spec }) => spec)).toEqual([{ selector: { app: "web" }, ports }]);
});

test.each([
  [{ app: "web", track: "canary", version: "2" }, { team: "a" }, { app: "web" }],
  [{ version: "2" }, { app: "web", "helm.sh/chart": "web-1" }, { app: "web" }],
  [{ app: "web", deployment: "f".repeat(32) }, {}, { app: "web" }],
  [{ deployment: "web" }, {}, { deployment: "web" }],
])("pods selected by %j, and labelled %j too", async (matchLabels, more, selector) => {
  const workload = deployment({ spec: { selector: { matchLabels } } });
  workload.spec.template.metadata.labels = { ...matchLabels, ...more };
  const { manifests } = await expose({ objects: [workload] });
  expect(manifests.map(({ spec }) => spec)).toEqual([{ selector, ports: expect.anything() }]);
});

test.each<[ExposeOptions, string]>([
  [{ objects: [withPorts([])] }, "declare no port"],
  [{ ports: ["grpc"] }, "no container has a port named grpc"],
  [{ ports: [80, 443] }, "one of several"],
  [{ ports: [80, 443], targetPort: 8080 }, "--target-port"],
  [{ target: "job/web" }, "not TYPE/NAME"],
  [{ target: "deploy/api" }, "no Deployment/api"],
  [{ objects: [deployment(), statefulSet()] }, "Deployment/web, StatefulSet/db"],
  [{ objects: [{ ...serverPod(), metadata: { name: "web" } }] }, "no label"],
  [{ objects: [deployment({ name: "2048" })] }, "cannot have its name"],
  [{ objects: [service()] }, "needs --host"],
  [{ objects: [service()], host: "a.example.com", ports: [81] }, "no TCP port 81"],
  [{ objects: undefined }, "No workload"],
])("refusal %#", async (options, words) => {
  const problems = [{ message: expect.stringContaining(words) }];
  expect(await expose({ objects: [deployment()], ...options })).toMatchObject({ outcome: "refused", problems });
});

describe("the annotations", () => {
  const annotated = (short: Record<string, string>, build = deployment) => {
    const annotations = Object.fromEntries(Object.entries(short).map(([key, value]) => [`tiderun.dev/${key}`, value]));
    return build({ name: "web", annotations });
  };

  test("give a Service and an Ingress in the workload's namespace and stage", async () => {
    const workload = annotated({
      expose: "80",
      "expose-type": "NodePort",
      "expose-host": "a.example",
      stage: "before",
    });
    workload.metadata.namespace = "prod";
    const metadata = { name: "web", namespace: "prod", annotations: { "tiderun.dev/stage": "before" } };
    const { manifests, warnings } = await render({ objects: [workload] });
    expect(warnings).toEqual([]);
    expect(manifests).toMatchObject([
      { kind: "Deployment" },
      { kind: "Service", metadata, spec: { type: "NodePort", ports: [{ port: 80, targetPort: "http" }] } },
      { kind: "Ingress", metadata, spec: { rules: [{ host: "a.example" }] } },
    ]);
    expect((await render({ objects: manifests })).manifests).toEqual(manifests);
  });

  test.each<[Record<string, string>, string[]]>([
    [{ expose: "false", "expose-host": "a.example" }, []],
    [{ "expose-host": "a.example" }, ["ignored-annotation"]],
    [{ expose: "yes" }, ["invalid-annotation"]],
    [{ expose: "80,70000" }, ["invalid-annotation"]],
    [{ expose: "true", "expose-type": "Public" }, ["invalid-annotation"]],
    [{ expose: "grpc" }, ["no-port"]],
  ])("%j gives no Service, and %j", async (short, codes) => {
    const { problems, warnings, manifests } = await render({ objects: [annotated(short)] });
    expect([...problems, ...warnings].map(({ code }) => code)).toEqual(codes);
    expect(manifests.map(({ kind }) => kind)).not.toContain("Service");
  });

  test("cannot give two workloads the same Service", async () => {
    const objects = [annotated({ expose: "true" }), annotated({ expose: "all" }, statefulSet)];
    expect((await render({ objects })).problems).toMatchObject([{ code: "expose-conflict" }]);
  });
});
