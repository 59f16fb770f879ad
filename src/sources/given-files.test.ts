import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { afterAll, expect, test } from "vitest";
import { fateOf, givenFilesOf, withPortableFiles } from "./given-files.ts";
import { loadManifests } from "./load.ts";

const root = mkdtempSync(join(tmpdir(), "given-"));
afterAll(() => rmSync(root, { recursive: true }));

const map = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
const FILES = {
  "k8s/web.yaml": map("web"),
  "k8s/chart.yaml": `# Source: redis/templates/map.yaml\n${map("redis")}`,
  "k8s/empty.yaml": "",
  "k8s/header.yaml": "# generated\n---\n",
  "k8s/none.yaml": "apiVersion: v1\nkind: List\nitems: []\n",
  "k8s/db/web.yaml": map("db"),
  "other/extra.yaml": map("extra"),
};
for (const [name, text] of Object.entries(FILES)) {
  mkdirSync(dirname(join(root, name)), { recursive: true });
  writeFileSync(join(root, name), text);
}

async function load(paths: string[], recursive = false) {
  const files = paths.map((path) => join(root, path));
  const loaded = await loadManifests({ files, recursive });
  return { ...loaded, given: await givenFilesOf(files, loaded.files) };
}

test.each([
  ["web.yaml", ["k8s"], "read"],
  ["none.yaml", ["k8s"], "read"],
  ["deleted.yaml", ["k8s"], "gone"],
  ["empty.yaml", ["k8s"], "empty k8s/empty.yaml"],
  ["header.yaml", ["k8s"], "empty k8s/header.yaml"],
  ["empty.yaml", ["k8s/web.yaml", "k8s/empty.yaml"], "empty k8s/empty.yaml"],
  ["db/web.yaml", ["k8s"], "unread k8s/db/web.yaml"],
  ["db/web.yaml", ["k8s", "k8s/db"], "read"],
  ["k8s/db/web.yaml", ["k8s", "other"], "unread k8s/db/web.yaml"],
  ["/builds/7/k8s/db/web.yaml", ["k8s"], "unread k8s/db/web.yaml"],
  [String.raw`..\k8s\db\web.yaml`, ["k8s"], "unread k8s/db/web.yaml"],
  ["other/extra.yaml", ["k8s"], "gone"],
  ["chart.yaml", ["k8s/web.yaml"], "gone"],
])("the file recorded as %s, given %j, is %s", async (recorded, paths, expected) => {
  const fate = await fateOf(recorded, (await load(paths)).given);
  expect(typeof fate === "string" ? fate : `${fate.why} ${relative(root, fate.path)}`).toBe(expected);
});

test.each([
  [["k8s"], ["chart.yaml", "db/web.yaml", "web.yaml"]],
  [
    ["k8s/web.yaml", "other"],
    ["k8s/web.yaml", "other/extra.yaml"],
  ],
])("the files of %j are recorded without the place of the checkout", async (paths, expected) => {
  const { manifests, given } = await load(paths, true);
  expect(withPortableFiles(manifests, given).map(({ file }) => file)).toEqual(expected);
});
