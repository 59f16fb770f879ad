import fc from "fast-check";
import { expect, test } from "vitest";
import { escapeExpansion } from "../plan/expose/printed.ts";
import { toYamlDocuments } from "../util/yaml-text.ts";
import { newApp, type NewOptions } from "./new.ts";

const run = (options: Partial<NewOptions>) => newApp({ images: ["shop:1"], ports: [8080], ...options });

test("it prints what a careful person would write", async () => {
  expect(toYamlDocuments((await run({ env: { A: "no", B: "0755" } })).manifests)).toBe(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels:
    app: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
      - name: shop
        image: shop:1
        ports:
        - containerPort: 8080
        env:
        - name: A
          value: "no"
        - name: B
          value: "0755"
        readinessProbe:
          tcpSocket:
            port: 8080
          periodSeconds: 2
        lifecycle:
          preStop:
            sleep:
              seconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    app: shop
  ports:
  - port: 8080
    targetPort: 8080
`);
});

test.each([
  ["localhost:5000/team/my_shop.v2:1", "my-shop-v2"],
  ["2048", "app-2048"],
  [`${"a".repeat(62)}-b`, "a".repeat(62)],
])("%s is named %s", async (image, name) => {
  expect((await run({ images: [image] })).manifests).toMatchObject([{ metadata: { name } }, { metadata: { name } }]);
});

test("a secret wins over a plain variable, and --no-expose leaves out the Service", async () => {
  const { manifests } = await run({ env: { KEY: "plain" }, secrets: { KEY: "hidden" }, expose: false });
  expect(manifests).toMatchObject([{ kind: "Secret", stringData: { KEY: "hidden" } }, { kind: "Deployment" }]);
  expect(JSON.stringify(manifests[1])).not.toMatch(/plain|hidden/);
});

test.each<[Partial<NewOptions>, string]>([
  [{ images: [] }, "No image"],
  [{ images: ["shop:"] }, "is not an image"],
  [{ images: ["a/shop", "b/shop"] }, "both be named shop"],
  [{ images: ["a", "b"], name: "c" }, "one image"],
  [{ name: "1st" }, "--name"],
  [{ ports: [0] }, "--port"],
  [{ ports: ["http"] }, "a number"],
  [{ ports: [80, "80:81"] }, "twice"],
  [{ ports: ["53/udp"], host: "a.example.com" }, "no TCP port"],
  [{ allPorts: true }, "do not go together"],
  [{ type: "Public" }, "--type"],
  [{ host: "https://a.example.com" }, "--host"],
  [{ tlsSecret: "tls" }, "needs --host"],
  [{ expose: false, host: "a.example.com" }, "--no-expose"],
  [{ replicas: 1.5 }, "--replicas"],
  [{ env: { "A B": "c" } }, "A name in --env"],
  [{ envFiles: ["no-such.env"] }, "no such file"],
  [{ release: "shop" }, "--deploy"],
])("%j is refused", async (options, words) => {
  const problems = [{ message: expect.stringContaining(words) }];
  expect(await run(options)).toMatchObject({ outcome: "refused", problems, manifests: [] });
});

test("the kubelet's expansion gives back the text that was typed", () => {
  const expanded = (text: string) => text.replaceAll(/\$\$|\$\([^)]*\)/g, (found) => (found === "$$" ? "$" : "other"));
  const texts = fc.string({ unit: fc.constantFrom("$", "(", ")", "a") });
  fc.assert(
    fc.property(texts, (text) => {
      expect(expanded(escapeExpansion(text))).toBe(text);
    }),
    { seed: 1, numRuns: 500 },
  );
});
