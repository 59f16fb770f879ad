import { expect, test } from "vitest";
import { loadText, yamlOf } from "../../test/support/input.ts";
import { encryptedValuesOf } from "./sops.ts";

const ENC = "ENC[AES256_GCM,data:c2Vj,iv:aXY=,tag:dGFn,type:str]";

test.each([
  [yamlOf("ConfigMap", "a", `data: {file: "x: ${ENC}"}`), "data.file"],
  [yamlOf("Secret", "a", `data: {key: "${ENC}"}`), "data.key"],
  [yamlOf("Secret", "a", `data: {key: ${Buffer.from(ENC).toString("base64")}}`), "data.key"],
  [yamlOf("Pod", "a", `spec: {containers: [{name: a, args: ["${ENC}"]}]}`), "spec.containers.0.args.0"],
  [`apiVersion: ${ENC}\nkind: ${ENC}\nsops: {mac: x}`, "apiVersion"],
])("ciphertext is the one problem of %j", async (text, field) => {
  expect(await loadText(text)).toMatchObject({
    manifests: [],
    problems: [{ source: "stdin:1", message: `${field} is still encrypted with SOPS` }],
  });
});

test("an override can mark ciphertext as meant", async () => {
  const overrides = [{ match: { name: "a" }, annotations: { "tiderun.dev/sops": "keep" } }];
  expect(await loadText(yamlOf("ConfigMap", "a", `data: {key: "${ENC}"}`), { overrides })).toMatchObject({
    manifests: [{ object: { data: { key: ENC } } }],
    problems: [],
  });
});

test("the encrypted values are those that the file does not show, apart from the object's identity", () => {
  const plain = {
    apiVersion: "v1",
    kind: "A",
    metadata: { name: "web" },
    open: "shown",
    list: ["hunter2", 12],
    none: "",
  };
  expect(encryptedValuesOf(plain, { open: "shown", list: [ENC, ENC] }, "k8s/a.yaml")).toEqual([
    { value: "hunter2", source: "a.yaml list" },
    { value: "12", source: "a.yaml list", objects: ["A/web"] },
  ]);
});
