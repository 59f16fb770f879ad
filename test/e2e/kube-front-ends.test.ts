import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { connectionIn } from "../../src/cli/connection-flags.ts";
import { createCredentialCache } from "../../src/kube/credential-cache.ts";
import { TYPES } from "../../src/model/resource-type.ts";
import { containerTest, type Kit, test } from "../support/connection.ts";
import { listen } from "../support/fault-relay.ts";
import { certify, type Intercept, startFrontEnd } from "../support/front-end.ts";
import { expect, type Json, taskPod, until } from "../support/index.ts";

const NAMES = "IP:127.0.0.1,DNS:localhost,DNS:api.invalid";
const EXEC = "client.authentication.k8s.io/v1";

/** A kubeconfig whose context has the entries named `own`. */
function kubeconfigOf(kit: Kit, name: string, clusters: Json, users: Json): string {
  const listed = (kind: string, entries: object) =>
    Object.entries(entries).map(([key, entry]) => ({ name: key, [kind]: entry }));
  const contexts = listed("context", { own: { cluster: "own", user: "own" } });
  const config = { contexts, clusters: listed("cluster", clusters), users: listed("user", users) };
  return kit.file(name, JSON.stringify({ "current-context": "own", ...config }));
}

/** A user whose plugin runs a shell script. */
const pluginUser = (script: string, more: object = {}) => ({
  exec: { apiVersion: EXEC, command: "sh", args: ["-c", script], interactiveMode: "Never", ...more },
});
const yamlCredential = (status: object) =>
  `apiVersion: ${EXEC}\nkind: ExecCredential\nstatus:\n${Object.entries(status)
    .map(([key, value]) => `  ${key}: ${JSON.stringify(value)}\n`)
    .join("")}`;

test("flags and the kubeconfig add up to the server and the identity that kubectl uses", async ({
  kit,
  expect: { soft },
}) => {
  const ca = await certify(kit, "ca");
  const [serving, stranger, ann, bob] = [
    await certify(kit, "serving", { issuer: ca, names: NAMES }),
    await certify(kit, "stranger"),
    await certify(kit, "ann", { issuer: ca, names: "DNS:ann" }),
    await certify(kit, "bob", { issuer: ca, names: "DNS:bob" }),
  ];
  const fronts = {
    own: await startFrontEnd(kit, serving),
    other: await startFrontEnd(kit, serving),
    plain: await startFrontEnd(kit),
  };
  const { own, other, plain } = fronts;
  const trusted = { "certificate-authority-data": btoa(ca.cert) };
  const clusters = {
    own: { server: own.url, "tls-server-name": "api.invalid", ...trusted },
    other: { server: other.url, ...trusted },
    mistrusted: { server: other.url, "certificate-authority-data": btoa(stranger.cert) },
    lax: { server: other.url, "insecure-skip-tls-verify": true },
  };
  const users = {
    own: { token: "own-token" },
    file: { tokenFile: kit.file("token", "file-token") },
    ann: { "client-certificate-data": btoa(ann.cert), "client-key-data": btoa(ann.key) },
    plugin: pluginUser(`cat ${kit.file("answer", yamlCredential({ token: "plugin-token" }))}`),
  };
  const full = `--kubeconfig ${kubeconfigOf(kit, "full", clusters, users)}`;
  const none = `--kubeconfig ${kit.file("none", "")}`;
  const asBob = `--client-certificate ${bob.certFile} --client-key ${bob.keyFile}`;

  /** The front end that a client reached, and as whom, or "refused". */
  async function reachedBy(request: () => Promise<boolean>) {
    for (const { callers } of Object.values(fronts)) callers.length = 0;
    if (!(await request())) return "refused";
    return Object.entries(fronts).flatMap(([front, { callers }]) =>
      callers.slice(-1).map((one) => ({ front, ...one })),
    );
  }
  const kubectl = (words: string[]) => async () =>
    (await kit.spawn("kubectl", [...words, "get", "--raw", "/version"], { input: "" }).exited).code === 0;
  const tiderun = (words: string[]) => () =>
    kit
      .open(connectionIn(words))
      .then((cluster) => cluster.list(kit.maps))
      .then(Array.isArray, () => false);

  // kubectl 1.34 ignores --token beside a tokenFile, and refuses a certificate flag beside an embedded certificate.
  const cases: [string, object | "refused", "unlike kubectl"?][] = [
    [full, { front: "own", authorization: "Bearer own-token", serverName: "api.invalid" }],
    [`${full} --server ${other.url}`, { front: "other", authorization: "Bearer own-token", serverName: undefined }],
    [`${full} -s ${other.url} --tls-server-name localhost`, { front: "other", serverName: "localhost" }],
    [`${full} --tls-server-name wrong.invalid`, "refused"],
    [`${full} --server ${plain.url} --token given`, { front: "plain", authorization: undefined }],
    [`${full} --server 127.0.0.1:${plain.port} --user plugin`, { front: "plain", authorization: undefined }],
    [`${full} --server 127.0.0.1:${other.port}`, "refused"],
    [`${full} --cluster other --user file`, { front: "other", authorization: "Bearer file-token" }],
    [`${full} --cluster absent`, "refused"],
    [`${full} --user absent`, "refused"],
    [`${full} --token given`, { authorization: "Bearer given" }],
    [`${full} --user file --token given`, { authorization: "Bearer given" }, "unlike kubectl"],
    [`${full} --user plugin`, { authorization: "Bearer plugin-token" }],
    [`${full} --user plugin --token given`, { authorization: "Bearer given" }],
    [`${full} --user plugin ${asBob}`, { authorization: undefined, certificate: "bob" }],
    [`${full} --user ann --token given`, { authorization: "Bearer given", certificate: "ann" }],
    [`${full} --user ann ${asBob}`, { certificate: "bob" }, "unlike kubectl"],
    [`${full} --client-certificate ${bob.certFile}`, "refused"],
    [`${full} --cluster mistrusted`, "refused"],
    [`${full} --cluster mistrusted --certificate-authority ${ca.certFile}`, { front: "other" }],
    [`${full} --cluster mistrusted --insecure-skip-tls-verify`, { front: "other" }],
    [`${full} --cluster lax --insecure-skip-tls-verify=false`, { front: "other" }],
    [`${full} --cluster lax --certificate-authority ${stranger.certFile}`, "refused"],
    [`${full} --insecure-skip-tls-verify=true --certificate-authority ${ca.certFile}`, "refused"],
    [`${none} -s ${own.url} --token given`, "refused"],
    [`${none} -s ${own.url} --token given --certificate-authority ${ca.certFile}`, { authorization: "Bearer given" }],
    [`${none} -s ${own.url} ${asBob} --insecure-skip-tls-verify`, { certificate: "bob" }],
  ];
  for (const [line, expected, differs] of cases) {
    const words = line.split(" ");
    const ours = await reachedBy(tiderun(words));
    soft({ line, ours }).toMatchObject({ line, ours: expected === "refused" ? expected : [expected] });
    if (!differs) soft({ line, reached: ours }).toEqual({ line, reached: await reachedBy(kubectl(words)) });
  }
});

test("the authority may be the root, an intermediate or the server's own certificate, but no sibling", async ({
  kit,
}) => {
  const root = await certify(kit, "root");
  const middle = await certify(kit, "middle", { issuer: root });
  const leaf = await certify(kit, "leaf", { issuer: middle, names: NAMES });
  const siblings = [
    await certify(kit, "other-middle", { issuer: root }),
    await certify(kit, "other-leaf", { issuer: middle, names: NAMES }),
  ];
  const { url: server } = await startFrontEnd(kit, { key: leaf.key, cert: leaf.cert + middle.cert });
  const listTrusting = async (certificateAuthority: string, tlsServerName?: string) =>
    (await kit.open({ server, certificateAuthority, tlsServerName })).list(kit.maps);
  for (const { certFile } of [root, middle, leaf]) expect(await listTrusting(certFile)).toEqual([]);
  for (const { certFile } of siblings) await expect(listTrusting(certFile)).rejects.toThrow(/certificate/);
  await expect(listTrusting(leaf.certFile, "wrong.invalid")).rejects.toThrow(/altnames/);
});

test("a TLS 1.2 front end gets a plugin's certificate, though the early handshake is still under way", async ({
  kit,
}) => {
  const ca = await certify(kit, "ca");
  const serving = await certify(kit, "serving", { issuer: ca, names: NAMES });
  const { cert, key } = await certify(kit, "ann", { issuer: ca, names: "DNS:ann" });
  const front = await startFrontEnd(kit, { ...serving, ca: ca.cert, rejectUnauthorized: true, maxVersion: "TLSv1.2" });
  // The first connection is held until a request has begun, as distance would hold it.
  const held: (() => void)[] = [];
  const distance = createServer((near) => {
    const carry = () => {
      const far = connect(front.port, "127.0.0.1").on("error", () => near.destroy());
      near.pipe(far).pipe(near);
    };
    near.on("error", () => {});
    if (held.push(carry) > 1) carry();
  });
  const cluster = { server: `https://127.0.0.1:${await listen(distance)}`, "certificate-authority": ca.certFile };
  kit.later(() => distance.close());
  const user = pluginUser(
    `cat ${kit.file("answer", yamlCredential({ clientCertificateData: cert, clientKeyData: key }))}`,
  );
  const opened = await kit.open({ kubeconfig: kubeconfigOf(kit, "config", { own: cluster }, { own: user }) });
  await until(() => held.length > 0);
  const beforeSend = async () => void setImmediate(() => held[0]?.());
  await opened.apply(TYPES.ConfigMap, kit.map("a"), { beforeSend });
  expect(front.callers).toMatchObject([{ certificate: "ann" }]);
});

test("a 307 is followed with its body, and credentials stay with the server's host", async ({ kit }) => {
  const serving = await certify(kit, "serving", { names: NAMES });
  const ann = await certify(kit, "ann", { names: "DNS:ann" });
  let destination = "";
  let isGuarded = false;
  const redirect: Intercept = (request, response) => {
    if (!request.url?.startsWith("/moved/"))
      return response.writeHead(307, { location: destination + request.url }).end();
    request.url = request.url.slice("/moved".length);
    return false;
  };
  const near = await startFrontEnd(kit, serving, redirect);
  const far = await startFrontEnd(kit, serving, (_, response) => isGuarded && response.writeHead(403).end());
  const plain = await startFrontEnd(kit);
  const credentials = { token: "given", clientCertificate: ann.certFile, clientKey: ann.keyFile };
  const cluster = await kit.open({ server: near.url, certificateAuthority: serving.certFile, ...credentials });
  const writeThrough = (location: string, name: string) => {
    destination = location;
    return cluster.apply(TYPES.ConfigMap, kit.map(name));
  };
  const known = { authorization: "Bearer given", certificate: "ann" };

  await writeThrough("/moved", "path");
  expect(near.callers).toMatchObject([known, known]);
  await writeThrough(far.url, "port");
  await writeThrough(`https://localhost:${far.port}`, "host");
  expect(far.callers).toEqual([known, { serverName: "localhost" }]);
  const { names } = await kit.view(cluster);
  await writeThrough(far.url, "watched");
  await until(() => names().join() === "host,path,port,watched");

  isGuarded = true;
  await expect(writeThrough(`https://localhost:${far.port}`, "no")).rejects.toThrow("not sent to another host");
  await expect(writeThrough(plain.url, "no")).rejects.toThrow("which is not HTTPS");
  expect(plain.callers).toEqual([]);
  await expect(writeThrough("", "no")).rejects.toThrow("more than 10 times");
});

test("a redirect from behind the API server is an answer, and is not followed", async ({ kit }) => {
  const serving = await certify(kit, "serving", { names: NAMES });
  const front = await startFrontEnd(kit, serving, ({ url = "" }, response) =>
    response.writeHead(307, url.endsWith("/self") ? { location: url, "audit-id": "1" } : { location: "/api" }).end(),
  );
  const cluster = await kit.open({ server: front.url, certificateAuthority: serving.certFile });
  for (const path of ["/self", "/elsewhere"]) {
    const reply = await cluster.proxy({ kind: "Pod", namespace: kit.namespace, name: "web", port: 80, path });
    expect(reply).toMatchObject({ status: 307 });
  }
  expect(front.callers).toHaveLength(2);
});

test.for([false, true])("the request timeout ends a request, and no watch (HTTP/1.1: %s)", async (http1, { kit }) => {
  const { proxy } = await kit.proxied({ http1 });
  const options = { kubeconfig: proxy.kubeconfig, requestTimeout: "5s" };
  const [cluster, fresh] = [await kit.open(options), await kit.open(options)];
  const view = await kit.view(cluster);
  await until(() => proxy.openStreams() === 1);
  const { release } = proxy.hold(({ write }) => write);

  const writing = cluster.apply(TYPES.ConfigMap, kit.map("a"));
  await expect(fresh.apply(TYPES.ConfigMap, kit.map("a"))).rejects.toMatchObject({
    problems: [{ code: "unreachable", message: expect.stringContaining("request timeout of 5s") }],
  });
  // A server that has answered before gets another try.
  await until(() => proxy.requests.filter(({ write }) => write).length > 2);
  release();
  await writing;
  await until(() => view.names().includes("a"));
  expect(view.contact).toEqual([true]);
});

containerTest("the request timeout does not cut a followed log", async ({ kit }) => {
  await kit.apply(taskPod({ script: "echo done", gated: true }));
  await kit.gate.held();
  const { cluster, proxy } = await kit.proxied({ requestTimeout: "5s" });
  const lines: string[] = [];
  const log = { namespace: kit.namespace, pod: "task", container: "task" };
  const following = cluster.followLog(log, (line) => lines.push(line));
  await until(() => proxy.openStreams() === 1);
  // The second try of a later write shows that the limit has passed.
  const { release } = proxy.hold(({ write }) => write);
  const writing = cluster.apply(TYPES.ConfigMap, kit.map("a"));
  await until(() => proxy.requests.filter(({ write }) => write).length > 1);
  expect(proxy.requests.filter(({ query }) => query.has("follow"))).toHaveLength(1);
  release();
  await Promise.all([writing, kit.gate.open("task"), following]);
  expect(lines).toEqual(["done"]);
});

test("connections that share a cache share each plugin's answer, and one renewal", async ({ kit }) => {
  const { proxy } = await kit.proxied();
  const log = kit.file("runs", "");
  const answer = `printf 'apiVersion: ${EXEC}\\nstatus: {token: "%s"}' "$(cat ${proxy.files.token})"`;
  const credentialCache = createCredentialCache();
  const openAs = (profile: string, cluster = {}, exec = {}) => {
    const user = pluginUser(`echo $PROFILE >> ${log}; ${answer}`, {
      env: [{ name: "PROFILE", value: profile }],
      ...exec,
    });
    return kit.open({ kubeconfig: kit.variant(proxy.kubeconfig, { user, cluster }), credentialCache });
  };
  const renamed = { "tls-server-name": "api.invalid" };
  const told = { provideClusterInfo: true };
  const [closed, ...clusters] = await Promise.all([
    openAs("a"),
    openAs("a"),
    openAs("a", renamed),
    openAs("b"),
    openAs("c", {}, told),
    openAs("c", renamed, told),
  ]);
  closed.close();
  const runsAfterListing = async () => {
    await Promise.all(clusters.map((cluster) => cluster.list(kit.maps)));
    return readFileSync(log, "utf8").split("\n").toSorted().join("");
  };
  expect(await runsAfterListing()).toBe("abcc");
  proxy.expireToken();
  expect(await runsAfterListing()).toBe("aabbcccc");
});

test("a credential that a front end quotes is masked", async ({ kit }) => {
  const serving = await certify(kit, "serving", { names: NAMES });
  const { url: server } = await startFrontEnd(kit, serving, ({ headers: { authorization } }, response) =>
    response.writeHead(403, { warning: `299 - "${authorization} is old"` }).end(`${authorization} may not`),
  );
  const cluster = await kit.open({ server, certificateAuthority: serving.certFile, token: "hunter2-hunter2" });
  await expect(cluster.list(kit.maps)).rejects.toThrow("Bearer *** may not");
  expect(cluster.events).toContainEqual({
    type: "warning",
    warning: { code: "server-warning", message: "Bearer *** is old" },
  });
});
