import { copyFileSync, readFileSync } from "node:fs";
import { createServer as httpServer } from "node:http";
import { connect, createServer, type Socket } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { readKubeconfig } from "../../src/kube/kubeconfig.ts";
import { resolveContext } from "../../src/kube/resolve-context.ts";
import { TYPES } from "../../src/model/resource-type.ts";
import { type Kit, test } from "../support/connection.ts";
import type { FaultProxy } from "../support/fault-proxy.ts";
import { listen } from "../support/fault-relay.ts";
import { expect, type Json, succeeds } from "../support/index.ts";

const PLUGIN = `
  const fs = require("node:fs");
  const [log, kind, ...files] = process.argv.slice(2);
  const [first, second] = files.map((file) => fs.readFileSync(file, "utf8"));
  fs.appendFileSync(log, process.env.KUBERNETES_EXEC_INFO + "\\n");
  if (kind !== "token") console.error("Please log in");
  const status = kind === "token" ? { token: first } : { clientCertificateData: first, clientKeyData: second };
  if (process.env.LIFE) status.expirationTimestamp = new Date(Date.now() + Number(process.env.LIFE));
  console.log(JSON.stringify({ apiVersion: "client.authentication.k8s.io/v1", kind: "ExecCredential", status }));`;

function withPlugin(kit: Kit, proxy: FaultProxy, args: string[], exec: object = {}) {
  const log = kit.file("runs", "");
  const command = { command: process.execPath, args: [kit.file("plugin.cjs", PLUGIN), log, ...args] };
  const user = { exec: { apiVersion: "client.authentication.k8s.io/v1", ...command, ...exec } };
  const runs = (): Json[] =>
    readFileSync(log, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return { kubeconfig: kit.variant(proxy.kubeconfig, { user }), runs };
}

function splice(near: Socket, port: number) {
  const far = connect(port, "127.0.0.1");
  near
    .on("error", () => far.destroy())
    .pipe(far)
    .on("error", () => near.destroy())
    .pipe(near);
}

test("merges kubeconfig files as kubectl does", async ({ kit }) => {
  const files = [
    kit.file(
      "one/config",
      `clusters:
- name: shared
  cluster: &base { server: "https://one.invalid", tls-server-name: first }
- name: merged
  cluster: { <<: *base, proxy-url: "http://proxy.invalid:3128" }
contexts:
- { name: 2024-01-01, context: { cluster: shared, user: late, namespace: shop } }
users: null`,
    ),
    join(kit.folder, "missing"),
    kit.file("empty", ""),
    kit.file(
      "two/config",
      Buffer.from(
        `\ufeffcurrent-context: "2024-01-01"\r
clusters: [{ name: shared, cluster: { server: "https://two.invalid", insecure-skip-tls-verify: true } }]\r
contexts: [{ name: other, context: { cluster: merged, user: late } }]\r
users: [{ name: late, user: { token: abc, as: someone, as-groups: [a, b] } }]\r\n`,
        "utf16le",
      ),
    ),
    kit.file("three", `{"current-context": "other", "users": [{"name": "late", "user": {"username": "no"}}]}`),
  ];
  const env = { KUBECONFIG: files.join(delimiter) };
  const theirs = JSON.parse(await succeeds(kit.spawn("kubectl", ["config", "view", "--raw", "-o", "json"], { env })));
  const ours = await readKubeconfig(undefined, env);
  const given = (entry: object) =>
    Object.fromEntries(
      Object.entries(entry).filter(([, value]) => value === true || Object.keys(value ?? {}).length > 0),
    );

  expect(ours.currentContext).toBe(theirs["current-context"]);
  for (const kind of ["cluster", "user", "context"] as const) {
    const entries = [...ours[`${kind}s`]].map(([name, entry]) => ({ name, [kind]: given(entry) }));
    expect(entries.toSorted((a, b) => a.name.localeCompare(b.name))).toEqual(theirs[`${kind}s`]);
  }
});

test("finds a kubeconfig's files beside it, as kubectl does", async ({ kit }) => {
  const { proxy } = await kit.proxied();
  const kubeconfig = kit.variant(proxy.kubeconfig, {
    cluster: { "certificate-authority": "pki/ca.crt" },
    user: { "client-certificate": "./pki/ca.crt", "client-key": "pki/../pki/client.key" },
  });
  kit.file("pki/ca.crt", readFileSync(proxy.files.certificate));
  kit.file("pki/client.key", readFileSync(proxy.files.key));
  const view = ["config", "view", "--flatten", "-o", "json", "--kubeconfig", kubeconfig];
  const { clusters, users } = JSON.parse(await succeeds(kit.spawn("kubectl", view, { cwd: dirname(kit.folder) })));
  const { ca, certificate } = await resolveContext({ kubeconfig }, { env: {}, serviceAccountFolder: kit.folder });
  expect(btoa(ca ?? "")).toBe(clusters[0].cluster["certificate-authority-data"]);
  expect(btoa(certificate?.key ?? "")).toBe(users[0].user["client-key-data"]);
  expect(await (await kit.open({ kubeconfig })).list(kit.maps)).toEqual([]);
});

test("impersonates a user and groups", async ({ kit }) => {
  const subjects = [{ kind: "Group", name: "second" }];
  const roleRef = { kind: "ClusterRole", name: "cluster-admin" };
  const binding = { kind: "RoleBinding", metadata: { name: "second" }, subjects, roleRef };
  await kit.apply({ apiVersion: "rbac.authorization.k8s.io/v1", ...binding });
  const member = await kit.open({ as: "zoë 李", asGroups: ["first", "second"] });
  expect(await member.whoAmI()).toBe("zoë 李");
  await expect.poll(() => member.list(kit.maps), { timeout: 60_000 }).toEqual([]);
  await expect((await kit.open({ as: "zoë 李" })).list(kit.maps)).rejects.toMatchObject({ code: 403 });
});

test.for([false, true])("reaches a server under a path prefix (HTTP/1.1: %s)", async (http1, { kit }) => {
  const { cluster, proxy } = await kit.proxied({ http1, prefix: "/k8s/clusters/one" });
  await cluster.apply(TYPES.ConfigMap, kit.map("a"));
  expect(await cluster.list(kit.maps)).toHaveLength(1);
  expect(proxy.connections()).toBe(1);

  const server = `https://127.0.0.1:${proxy.port}/wrong`;
  const astray = await kit.open({ kubeconfig: kit.variant(proxy.kubeconfig, { cluster: { server } }) });
  await expect(astray.get({ type: TYPES.ConfigMap, namespace: kit.namespace, name: "a" })).rejects.toMatchObject({
    name: "Unreachable",
    message: expect.stringContaining("other than a Kubernetes API server answered 404"),
  });
});

test.for([false, true])("tunnels through an HTTP proxy (HTTP/1.1: %s)", async (http1, { kit }) => {
  const { proxy: front } = await kit.proxied({ http1 });
  const targets: unknown[] = [];
  const proxy = httpServer().on("connect", ({ url, headers }, socket: Socket) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`)
      return void socket.end("HTTP/1.1 407 No\r\n\r\n");
    targets.push(url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(socket, front.port);
  });
  const address = `127.0.0.1:${await listen(proxy)}`;
  kit.later(() => proxy.close());

  const kubeconfig = kit.variant(front.kubeconfig, { cluster: { server: "https://api.invalid" } });
  const through = (HTTPS_PROXY: string) =>
    kit.open({ kubeconfig }, { env: { HTTPS_PROXY }, serviceAccountFolder: kit.folder });
  const cluster = await through(`me:p%40ss@${address}`);
  expect(await Promise.all([cluster.list(kit.maps), cluster.list(kit.maps)])).toEqual([[], []]);
  expect(targets).toEqual(Array(http1 ? 2 : 1).fill("api.invalid:443"));

  const { message } = await (await through(`me:hunter2@${address}`)).list(kit.maps).catch((error: Json) => error);
  expect(message).toMatch(`through the proxy ${address}: the proxy answered 407`);
  expect(message).not.toMatch("hunter2");
});

test("tunnels through a SOCKS proxy, and checks the certificate against tls-server-name", async ({ kit }) => {
  const { proxy: front } = await kit.proxied();
  const socks = createServer((socket) => {
    socket.once("data", () => {
      socket.write(Buffer.from([5, 0]));
      socket.once("data", () => {
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        splice(socket, front.port);
      });
    });
  });
  const route = { server: "https://other.invalid", "proxy-url": `socks5://127.0.0.1:${await listen(socks)}` };
  kit.later(() => socks.close());
  const listWith = async (cluster: object) =>
    (await kit.open({ kubeconfig: kit.variant(front.kubeconfig, { cluster }) })).list(kit.maps);
  expect(await listWith({ ...route, "tls-server-name": "api.invalid" })).toEqual([]);
  await expect(listWith(route)).rejects.toMatchObject({
    problems: [{ hint: expect.stringContaining("tls-server-name") }],
  });
});

test("a server that cannot be used is named, with a hint", async ({ kit }) => {
  const { proxy } = await kit.proxied();
  const attempt = async (changes: Parameters<Kit["variant"]>[1]) => {
    const cluster = await kit.open({ kubeconfig: kit.variant(proxy.kubeconfig, changes), contactTimeout: 3_600_000 });
    return cluster.list(kit.maps).catch((error: Json) => ({ name: error.name, ...error.problems[0] }));
  };
  const failure = (code: string, message: RegExp) => ({
    name: "Unreachable",
    code,
    message: expect.stringMatching(message),
    hint: expect.any(String),
  });
  const untrusted = { "certificate-authority": undefined };
  expect(await attempt({ cluster: untrusted })).toEqual(failure("unreachable", /self.signed/));
  expect(await attempt({ cluster: { ...untrusted, "insecure-skip-tls-verify": true } })).toEqual([]);
  expect(await attempt({ user: { token: "wrong" } })).toEqual(failure("credentials", /did not accept/));
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "./absent", installHint: "Get it." };
  expect(await attempt({ user: { exec } })).toMatchObject({ code: "credentials", hint: "Get it." });
  const printing = { ...exec, command: process.execPath, args: ["-p", "'hunter2'"] };
  expect(await attempt({ user: { exec: printing } })).toEqual(
    failure("credentials", /did not print an object in JSON or YAML$/),
  );
  proxy.outage(true);
  expect(await attempt({})).toEqual(failure("unreachable", /^cannot reach the API server at https:\/\/127/));
});

test("a plugin runs once for all requests, and once more when its token is refused", async ({ kit }) => {
  const { proxy } = await kit.proxied();
  const { kubeconfig, runs } = withPlugin(kit, proxy, ["token", proxy.files.token], { provideClusterInfo: true });
  const cluster = await kit.open({ kubeconfig });
  const burst = () => Promise.all(Array.from({ length: 10 }, () => cluster.list(kit.maps)));
  await burst();
  expect(runs()).toMatchObject([{ kind: "ExecCredential", spec: { cluster: { server: cluster.server } } }]);
  proxy.expireToken();
  await burst();
  expect(runs()).toHaveLength(2);
});

test("a plugin's token is renewed when it expires", async ({ kit }) => {
  const { proxy } = await kit.proxied();
  const { kubeconfig, runs } = withPlugin(kit, proxy, ["token", proxy.files.token], {
    env: [{ name: "LIFE", value: "500" }],
  });
  const cluster = await kit.open({ kubeconfig });
  await expect.poll(() => cluster.list(kit.maps).then(() => runs().length), { timeout: 60_000 }).toBeGreaterThan(1);
  expect(proxy.requests.filter(({ status }) => status === 401)).toEqual([]);
});

test.for([false, true])(
  "a plugin's certificate and prompt work, and close ends all (HTTP/1.1: %s)",
  async (http1, { kit }) => {
    const { proxy } = await kit.proxied({ http1 });
    const { kubeconfig } = withPlugin(kit, proxy, ["certificate", proxy.files.certificate, proxy.files.key]);
    const script = `
    import { connect } from ${JSON.stringify(pathToFileURL("src/kube/connect.ts"))};
    const cluster = await connect({ kubeconfig: process.argv[2], emit() {} });
    const maps = ${JSON.stringify(kit.maps)};
    const following = cluster.follow(maps, { onList() {}, onChange() {} }, new AbortController().signal);
    console.log(await cluster.list(maps), await cluster.list(maps));
    cluster.close();
    await following;`;
    const args = ["--import", "tsx", kit.file("program.mjs", script), kubeconfig];
    const finished = await kit.spawn(process.execPath, args, { cwd: process.cwd() }).exited;
    expect(finished).toEqual({ code: 0, stdout: "[] []\n", stderr: "Please log in\n" });
  },
);

test("uses the pod's account when there is no kubeconfig", async ({ kit }) => {
  const { proxy } = await kit.proxied();
  const serviceAccountFolder = dirname(kit.file("account/namespace", `${kit.namespace}\n`));
  copyFileSync(proxy.files.token, join(serviceAccountFolder, "token"));
  copyFileSync(proxy.files.certificate, join(serviceAccountFolder, "ca.crt"));
  const env = { HOME: kit.folder, KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(proxy.port) };
  const cluster = await kit.open({}, { env, serviceAccountFolder });
  expect(cluster).toMatchObject({ context: "in-cluster", defaultNamespace: kit.namespace });
  expect(await cluster.list(kit.maps)).toEqual([]);

  const mistyped = { env: { ...env, KUBECONFIG: join(kit.folder, "typo") }, serviceAccountFolder };
  await expect(kit.open({}, mistyped)).rejects.toMatchObject({ name: "Refusal", problems: [{ code: "kubeconfig" }] });
});
