import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { folderWith, yamlOf } from "../../test/support/input.ts";
import { withOrigins } from "./kustomize-origins.ts";
import { loadManifests } from "./load.ts";

afterEach(() => vi.unstubAllEnvs());

test("a missing folder and a missing program are each named", async () => {
  const folder = folderWith({ "kustomization.yaml": "resources: []" });
  vi.stubEnv("PATH", folder);
  expect((await loadManifests({ kustomize: [join(folder, "gone"), folder] })).problems).toMatchObject([
    { code: "unreadable-input", source: join(folder, "gone") },
    { code: "missing-program", message: expect.stringContaining("kustomize or kubectl") },
  ]);
});

test("a kustomization given as a plain folder points to -k", async () => {
  const { problems } = await loadManifests({ files: [folderWith({ "kustomization.yaml": "resources: []" })] });
  expect(problems).toMatchObject([{ hint: expect.stringContaining("-k") }]);
});

test("a built object points to the file that it was first written in", async () => {
  const folder = folderWith({
    "base/kustomization.yaml": "resources: [all.yaml]\nnameSuffix: -b\nsecretGenerator: [{name: keys}]",
    "base/all.yaml": `${yamlOf("Service", "web")}---\n${yamlOf("Namespace", "web")}`,
    "prod/kustomization.yaml": "resources: [../base, own.yaml, ., https://example.com/x.yaml]\nnamePrefix: p-",
    "prod/own.yaml": yamlOf("Service", "web"),
  });
  const built = ["Service/p-web-b", "Service/p-web", "Namespace/web", "Secret/p-keys-b-7g2h4k8m9t", "Pod/remote"]
    .map((name) => name.split("/"))
    .map(([kind, name]) => ({ value: { kind, metadata: { name } }, source: "" }));
  expect((await withOrigins(join(folder, "prod"), built)).map(({ source }) => source)).toEqual(
    ["base/all.yaml:1", "prod/own.yaml:1", "base/all.yaml:5", "base/kustomization.yaml", "prod/kustomization.yaml"].map(
      (path) => join(folder, path),
    ),
  );
});
