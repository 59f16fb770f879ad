// The loader and the printer, against the real kubectl.
import fc from "fast-check";
import { loadManifests } from "../../src/sources/load.ts";
import { fromJson } from "../../src/util/json.ts";
import { toYaml } from "../../src/util/yaml-text.ts";
import { expect, test } from "../support/index.ts";
import { trickyValue, yamlOf } from "../support/input.ts";

const widget = (spec) => yamlOf("Widget", "a", spec, "example.com/v1");
const specIn = async (kubectl, path) =>
  fromJson(await kubectl("label", "--local", "-f", path, "a=b", "-o", "json")).spec;

test("unquoted values mean what they mean to kubectl", async ({ kubectl, file }) => {
  const unit = fc.constantFrom(..."0011789__..+eExXob".split(""), "0x", "0o", "-1", "f");
  const written = [
    ...fc.sample(fc.string({ unit, minLength: 1, maxLength: 5 }), { seed: 1, numRuns: 3000 }),
    ..."y Y yes yEs ON n No off True tRUE ~ Null nULL 2024-01-31 12:30:45 = 9223372036854775807 -9223372036854775808".split(
      " ",
    ),
    "{a: 1, <<: [{a: 2}, {a: 3, b: 3}], b: 4, on: 5}",
    `[cat, -, "it\\'s", !!str 1, !!binary aGk=, !other 1]`,
  ];
  const path = file("a.yaml", widget(`spec:\n${written.map((text) => `- ${text}\n`).join("")}`));
  const { manifests, problems } = await loadManifests({ files: [path] });
  expect(problems).toEqual([]);
  // kubectl prints a large float as an integer, so the two are compared as numbers.
  const paired = (values) =>
    values.map((value, i) => [written[i], typeof value === "bigint" && written[i].length < 10 ? Number(value) : value]);
  expect(paired(manifests[0].object.spec)).toEqual(paired(await specIn(kubectl, path)));
});

test("kubectl reads printed YAML back the same", async ({ kubectl, file }) => {
  const spec = [...fc.sample(trickyValue, { seed: 2, numRuns: 3000 }), { ["k".repeat(2000)]: "\ta\n" }];
  expect(await specIn(kubectl, file("a.yaml", widget(toYaml({ spec }))))).toEqual(spec);
});

test("nulls are stored as kubectl apply stores them", async ({ kubectl, file, get, apply }) => {
  const text = (name) =>
    yamlOf("ConfigMap", `${name}, labels: {a: null, b: c}, annotations: {a: null}`, "data: {a: null, b: c}");
  await kubectl("apply", "-f", file("theirs.yaml", text("theirs")));
  await apply(
    (await loadManifests({ files: [file("ours.yaml", text("ours"))] })).manifests.map(({ object }) => object),
  );
  const essence = ({ metadata, data }) => [metadata.labels, metadata.annotations.a, data];
  const stored = [{ b: "c" }, "", { b: "c" }];
  expect(essence(await get("ConfigMap/ours"))).toEqual(stored);
  // kubectl 1.30 stores the null label and key as empty, and until 1.33 a null annotation is lost.
  const { clientVersion } = JSON.parse(await kubectl("version", "--client", "-o", "json"));
  if (Number.parseInt(clientVersion.minor, 10) >= 33) expect(essence(await get("ConfigMap/theirs"))).toEqual(stored);
});

test("a kustomization is built", async ({ file, folder }) => {
  file("pod.yaml", yamlOf("Pod", "a", "spec: {containers: [{name: a, envFrom: [{configMapRef: {name: settings}}]}]}"));
  file("kustomization.yaml", "resources: [pod.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]");
  const { manifests, problems } = await loadManifests({ kustomize: [folder], images: { a: "busybox:1.37" } });
  expect(problems).toEqual([]);
  const [{ metadata }, pod] = manifests.map(({ object }) => object);
  expect(metadata.name).toMatch(/^settings-\w{10}$/);
  expect(pod.spec.containers).toMatchObject([
    { image: "busybox:1.37", envFrom: [{ configMapRef: { name: metadata.name } }] },
  ]);
});

test.for([
  ["a missing file", "resources: [gone.yaml]", "", /gone\.yaml/],
  ["a bad literal", "secretGenerator: [{name: a, literals: [hunter2]}]", "", /literal/],
  [
    "an object with no name",
    "resources: [a.yaml]",
    "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}",
    /metadata\.name/,
  ],
  ["a value taken for an alias", "resources: [a.yaml]", yamlOf("Secret", "a", "stringData: {a: *hunter2}"), /a\.yaml/],
  ["a value taken for a key", "resources: [a.yaml]", yamlOf("Secret", "a", "stringData: {a: {{hunter2}}}"), /failed/],
  [
    "a value under a wrong tag",
    "resources: [a.yaml]",
    yamlOf("Secret", "a", "stringData: {a: !!int hunter2}"),
    /failed/,
  ],
])(
  "a kustomization with %s is refused, and no value is shown",
  async ([, kustomization, resource, cause], { file, folder }) => {
    file("kustomization.yaml", kustomization);
    file("a.yaml", resource);
    const { problems } = await loadManifests({ kustomize: [folder] });
    expect(problems).toMatchObject([{ code: "template-error", message: expect.stringMatching(cause) }]);
    expect(JSON.stringify(problems)).not.toContain("hunter2");
  },
);
