import { expect, test } from "vitest";
import { selectEnvironments } from "./select.ts";

function select(environments: Record<string, object>, named: string[] | undefined, given = {}, writes = true) {
  const each = Object.entries(environments).map(([name, own]) => [name, { release: "shop", after: [], ...own }]);
  return selectEnvironments({ release: "shop", environments: Object.fromEntries(each) }, named, given, writes).places;
}

const REGIONS = { eu: { context: "eu" }, us: { context: "us" } };
const NAMESPACES = { a: { namespace: "a" }, b: { namespace: "b" } };

test.each([
  ["no environments", {}, undefined, {}, "there are no environments"],
  ["an empty list", REGIONS, [], {}, "is empty"],
  ["an unknown name", REGIONS, ["constructor"], {}, "there is no environment constructor"],
  ["no context", NAMESPACES, ["a"], {}, "the environment a has no context"],
  ["--context over several", REGIONS, undefined, { context: "eu" }, "--context would replace"],
  ["--server over several", REGIONS, undefined, { server: "https://127.0.0.1" }, "--server would replace"],
  ["--cluster over several", REGIONS, undefined, { cluster: "one" }, "--cluster would replace"],
  ["-n over several", NAMESPACES, undefined, { context: "one", namespace: "a" }, "-n would replace"],
  ["two in one place", { a: {}, b: {} }, undefined, { context: "one" }, "a and b have the same cluster"],
  ["a twin that is not named", { ...REGIONS, us: { context: "eu" } }, ["eu"], {}, "eu and us have the same cluster"],
  ["--context that leads to another", REGIONS, ["eu"], { context: "us" }, "eu and us have the same cluster"],
])("%s is refused", (_, environments, named, given, message) => {
  expect(() => select(environments, named, given)).toThrow(message);
});

test.each([
  ["--context where none has one", NAMESPACES, undefined, { context: "one" }, ["one a", "one b"]],
  ["-n where all have the same", REGIONS, undefined, { namespace: "preview" }, ["eu preview", "us preview"]],
  ["flags over one", REGIONS, ["eu", "eu"], { context: "other", namespace: "n" }, ["other n"]],
  [
    "two releases in one namespace",
    { a: { release: "a" }, b: {} },
    undefined,
    { context: "c", namespace: "n" },
    ["c n", "c n"],
  ],
])("%s is allowed", (_, environments, named, given, expected) => {
  expect(select(environments, named, given).map(({ context, namespace }) => `${context} ${namespace}`)).toEqual(
    expected,
  );
});

test("a command that only reads may use the current context", () => {
  expect(select(NAMESPACES, undefined, {}, false)).toHaveLength(2);
});

test("given images are laid over each environment's own, and an option that is not set replaces nothing", () => {
  const eu = { context: "eu", files: ["eu/"], images: { web: "old", proxy: "eu" } };
  expect(select({ eu }, undefined, { images: { web: "new" }, files: undefined })).toMatchObject([
    { environment: "eu", files: ["eu/"], images: { web: "new", proxy: "eu" } },
  ]);
});

test("given files replace the file's, with their `recursive`", () => {
  const eu = { context: "eu", files: ["k8s"], recursive: ["k8s"] };
  const each = [{}, { files: ["k8s"] }, { files: ["k8s"], recursive: true }];
  expect(each.map((given) => select({ eu }, undefined, given)[0]?.recursive)).toEqual([["k8s"], undefined, true]);
});
