import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../../../test/support/input.ts";
import { listFiles } from "./files.ts";
import { asDocuments } from "./render.ts";

const NAMES =
  "k/b.yml k/a.yaml.erb k/secrets.ejson k/v.json k/sub/c.yml k/partials/p.yml.erb z.yml n/b.yml a.json a.txt";

async function listed(files, recursive) {
  const root = folderWith(Object.fromEntries([...NAMES.split(" "), "none/a.json"].map((name) => [name, ""])));
  const paths = await listFiles({ files: files.map((file) => (file === "-" ? file : join(root, file))), recursive });
  return paths.map((path) => (path === "-" ? path : relative(root, path).replaceAll("\\", "/"))).join(" ");
}

test("folders come first, then stdin, then files by folder, and each comes once", async () => {
  expect(await listed(["z.yml", "n/b.yml", "-", "a.json", "k/b.yml", "k", "k"])).toBe(
    "k/a.yaml.erb k/b.yml k/secrets.ejson - a.json z.yml n/b.yml",
  );
});

test("-R leaves out partials", async () => {
  expect(await listed(["k"], true)).toBe("k/a.yaml.erb k/b.yml k/secrets.ejson k/sub/c.yml");
});

test("every bad name is reported", async () => {
  await expect(listed(["none", "a.txt", "gone.yml"])).rejects.toThrow(
    /folder has no.*\n.*must end in.*\n.*no such file/,
  );
});

test.each([
  ["a: 1", "---\na: 1\n"],
  ["# c\n\n---\na: 1\n", "# c\n\n---\na: 1\n"],
  ["--- # c\r\na: 1\r\n", "--- # c\r\na: 1\r\n"],
  ["a: 1\n---\nb: 2\n", "---\na: 1\n---\nb: 2\n"],
  ["---a: 1\n", "---\n---a: 1\n"],
])("%j is printed as %j", (text, printed) => {
  expect(asDocuments(text)).toBe(printed);
});
