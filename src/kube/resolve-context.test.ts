import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { connect } from "./connect.ts";
import { resolveContext } from "./resolve-context.ts";

const folder = mkdtempSync(join(tmpdir(), "tiderun-kubeconfig-"));
const environment = { env: {}, serviceAccountFolder: folder };
afterAll(() => rmSync(folder, { recursive: true }));

const SECRET = "hunter2";
const PEM = btoa(`-----BEGIN CERTIFICATE-----\n${SECRET}\n-----END CERTIFICATE-----`);
let files = 0;

function saved(contents) {
  const path = join(folder, `config-${++files}`);
  writeFileSync(path, contents);
  return path;
}

function config({ cluster = {}, user = {}, ...rest } = {}) {
  return JSON.stringify({
    "current-context": "prod",
    contexts: [{ name: "prod", context: { cluster: "one", user: "me" } }],
    clusters: [{ name: "one", cluster: { server: "https://127.0.0.1:1", ...cluster } }],
    users: [{ name: "me", user }],
    ...rest,
  });
}

test.each([
  ["broken YAML", `users:\n- user:\n    token: "${SECRET}\n  x`, /config-\d+:\d+: .*not valid YAML/],
  ["a token read as an alias", `token: *${SECRET}`, /not valid YAML/],
  ["base64 in place of YAML", SECRET, /the whole file must be a mapping/],
  ["bytes that are not text", Buffer.from([0x61, 0xff, 0x62]), /not UTF-8/],
  ["a field of the wrong type", config({ user: { "as-groups": SECRET } }), /users.0.user.as-groups must be/],
  ["nothing in it", "", /no kubeconfig was found/],
  ["no current context", config({ "current-context": "" }), /no current context/],
  ["an unknown context", config({ "current-context": "test" }), /no context "test"/],
  ["an unknown cluster", config({ clusters: [] }), /cluster "one", which is not defined/],
  ["an unknown user", config({ users: [] }), /user "me", which is not defined/],
  ["a repeated name", config({ users: [{ name: "me" }, { name: "me" }] }), /two users are named "me"/],
  ["no server", config({ cluster: { server: "" } }), /no valid server/],
  ["a bad proxy", config({ cluster: { "proxy-url": `ftp://me:${SECRET}@proxy` } }), /proxy-url is not/],
  ["a missing file", config({ cluster: { "certificate-authority": "ca.crt" } }), /ca.crt cannot be read/],
  ["data that is not PEM", config({ user: { "client-certificate-data": SECRET } }), /not PEM/],
  ["no key", config({ user: { "client-certificate-data": PEM } }), /no key/],
  ["a damaged key", config({ user: { "client-certificate-data": PEM, "client-key-data": PEM } }), /cannot be used/],
  ["a token of two lines", config({ user: { token: `${SECRET}\nmore` } }), /line break/],
  ["a token in place of its file", config({ user: { tokenFile: SECRET } }), /token file cannot be read/],
  ["a removed provider", config({ user: { "auth-provider": { name: "gcp" } } }), /"gcp" is not supported/],
  ["an old plugin", config({ user: { exec: { command: "login", apiVersion: "v1alpha1" } } }), /apiVersion must be/],
])("a kubeconfig with %s is refused, and no credential is quoted", async (_, contents, message) => {
  const error = await connect({ kubeconfig: saved(contents), emit() {} }, environment).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: "Refusal", problems: [{ code: "kubeconfig" }] });
  expect(error.message).toMatch(message);
  expect(JSON.stringify(error.problems)).not.toMatch(SECRET);
});

test("a kubeconfig's contents, given as its path, are not quoted", async () => {
  const kubeconfig = config({ user: { token: SECRET } });
  await expect(resolveContext({ kubeconfig }, environment)).rejects.toThrow(/^the kubeconfig's path looks like [^:]*$/);
});

test("credentials are not sent over plain HTTP", async () => {
  const kubeconfig = saved(config({ cluster: { server: "http://127.0.0.1:1" }, user: { token: SECRET } }));
  expect(JSON.stringify(await resolveContext({ kubeconfig }, environment))).not.toMatch(SECRET);
});

test("flags replace the kubeconfig's impersonation, field by field", async () => {
  const user = { as: "ann", "as-groups": ["a"], "as-user-extra": { "example.com/Team": ["x"] } };
  const kubeconfig = saved(config({ user }));
  expect((await resolveContext({ kubeconfig, as: "bob" }, environment)).impersonation).toEqual({
    "impersonate-user": ["bob"],
    "impersonate-group": ["a"],
    "impersonate-extra-example.com%2fteam": ["x"],
  });
  await expect(resolveContext({ kubeconfig, as: "bob\r\nx: y" }, environment)).rejects.toThrow("control character");
  await expect(resolveContext({ kubeconfig: saved(config()), asGroups: ["a"] }, environment)).rejects.toThrow("a user");
});

test("in a pod, its token goes to its own cluster only", async () => {
  writeFileSync(join(folder, "token"), SECRET);
  writeFileSync(join(folder, "ca.crt"), atob(PEM));
  const env = { HOME: folder, KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: "1" };
  const userWith = async (options) => (await resolveContext(options, { ...environment, env })).user;
  expect(await userWith({})).toMatchObject({ tokenFile: join(folder, "token") });
  expect(await userWith({ token: "given" })).toMatchObject({ token: "given", tokenFile: "" });
  expect(await userWith({ server: "https://127.0.0.1:2" })).toMatchObject({ token: "", tokenFile: "" });
});

test.each([-1, Number.NaN, "soon"])("a request timeout of %s is refused", async (requestTimeout) => {
  const options = { kubeconfig: saved(config()), requestTimeout, emit() {} };
  await expect(connect(options, environment)).rejects.toMatchObject({ problems: [{ code: "usage" }] });
});
