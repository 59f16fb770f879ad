import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { folderWith } from "../../test/support/input.ts";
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
