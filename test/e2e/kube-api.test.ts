import { ApiError } from "../../src/kube/api-error.ts";
import { Refusal } from "../../src/model/problem.ts";
import { TYPES } from "../../src/model/resource-type.ts";
import { containerTest, test } from "../support/connection.ts";
import { deployment, expect, taskPod, until } from "../support/index.ts";

const { ConfigMap: type } = TYPES;

test("writes, reads and deletes over one connection", async ({ kit: { proxied, map, maps, namespace } }) => {
  const { cluster, proxy } = await proxied();
  const address = { type, namespace, name: "a" };
  await cluster.apply(type, map("a"), { dryRun: true });
  expect(await cluster.get(address)).toBeUndefined();

  const applied = await cluster.apply(type, map("a", { key: "café ☕" }));
  expect(applied).toMatchObject({ data: { key: "café ☕" }, metadata: { managedFields: [{ manager: "tiderun" }] } });
  await expect(cluster.create(type, map("a"))).rejects.toMatchObject({ code: 409, reason: "AlreadyExists" });
  const rival = map("a", { key: "rival" });
  await expect(cluster.apply(type, rival, { manager: "rival" })).rejects.toMatchObject({
    causes: [{ field: ".data.key" }],
  });
  await cluster.apply(type, rival, { manager: "rival", force: true });
  await expect(cluster.update(type, applied)).rejects.toMatchObject({ code: 409, reason: "Conflict" });
  await cluster.patch(address, { type: "merge", body: { data: { merge: "1" } } });
  await cluster.patch(address, { type: "strategic", body: { data: { strategic: "2" } } });
  await cluster.patch(address, { type: "json", body: [{ op: "add", path: "/data/json", value: "3" }] });
  const data = { key: "rival", merge: "1", strategic: "2", json: "3" };
  expect(await cluster.list(maps)).toMatchObject([{ apiVersion: "v1", kind: "ConfigMap", data }]);
  const [bare] = await cluster.list({ ...maps, metadataOnly: true });
  expect(bare).toEqual({ apiVersion: "v1", kind: "ConfigMap", metadata: expect.objectContaining({ name: "a" }) });

  expect(await cluster.remove(address, { uid: "another" })).toBe(false);
  await expect(cluster.remove(address, { resourceVersion: "1" })).rejects.toMatchObject({ code: 409 });
  expect(await cluster.remove(address, { dryRun: true })).toBe(true);
  expect(await cluster.remove(address, { uid: applied.metadata.uid })).toBe(true);
  expect(await cluster.remove(address)).toBe(false);

  expect(proxy.connections()).toBe(1);
  expect(cluster.events.filter((event) => event.type === "request")).toHaveLength(proxy.requests.length);
  expect(JSON.stringify(cluster.events)).not.toMatch(/Bearer|café/);
});

test("keeps 64-bit integers exact, and does not retry a field that the server rejects", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied();
  const web = deployment({ replicas: 0, pod: { terminationGracePeriodSeconds: 9007199254740993n } });
  web.metadata.namespace = kit.namespace;
  const stored = await cluster.apply(TYPES.Deployment, web);
  expect(stored).toMatchObject({ spec: { template: { spec: { terminationGracePeriodSeconds: 9007199254740993n } } } });

  await expect(cluster.apply(type, { ...kit.map("a"), typo: 1 })).rejects.toThrow(/typo/);
  await expect(cluster.create(type, { ...kit.map("a"), typo: 1 })).rejects.toThrow(/typo/);
  expect(proxy.requests.map(({ status }) => status)).toEqual([201, 500, 400]);
});

test("hears a refusal that comes before a large body has been sent", async ({ kit }) => {
  const cluster = await kit.open();
  const huge = kit.map("huge", { text: "x".repeat(8_000_000) });
  await expect(cluster.apply(type, huge)).rejects.toMatchObject({ code: 413 });
  await expect((await kit.open({ as: "nobody" })).apply(type, huge)).rejects.toMatchObject({ code: 403 });
  expect(cluster.events).toHaveLength(1);
});

test("tells a missing type from a missing server", async ({ kit: { open, namespace } }) => {
  const cluster = await open();
  for (const missing of [{ group: "none.example.com" }, { version: "v9" }, { plural: "nones" }, { group: "apps" }]) {
    expect(await cluster.get({ type: { ...type, ...missing }, namespace, name: "a" })).toBeUndefined();
  }
  expect(await cluster.get({ type: TYPES.Namespace, namespace, name: namespace })).toMatchObject({ kind: "Namespace" });
});

test("a name stays a name", async ({ kit: { proxied, namespace } }) => {
  const { cluster, proxy } = await proxied();
  for (const name of ["..", ".", "", "a/b", "%2e%2e"]) {
    await expect(cluster.remove({ type, namespace, name }, { uid: "any" })).rejects.toThrow(Refusal);
  }
  await expect(cluster.list({ type, namespace: ".." })).rejects.toThrow(Refusal);
  expect(proxy.requests).toEqual([]);

  const role = { group: "rbac.authorization.k8s.io", version: "v1", kind: "Role", plural: "roles" };
  const name = "odd: name?watch=1#é";
  await cluster.apply(role, { apiVersion: `${role.group}/v1`, kind: "Role", metadata: { name, namespace } });
  expect(await cluster.get({ type: role, namespace, name })).toMatchObject({ metadata: { name } });
});

test("reports each of the server's warnings once", async ({ kit: { open, namespace } }) => {
  const cluster = await open();
  const web = deployment({
    replicas: 0,
    pod: { nodeSelector: { "beta.kubernetes.io/os": "a", "beta.kubernetes.io/arch": "b" } },
  });
  web.metadata.namespace = namespace;
  await cluster.apply(TYPES.Deployment, web, { dryRun: true });
  await cluster.apply(TYPES.Deployment, web);
  const warnings = cluster.events.flatMap((event) => (event.type === "warning" ? event.warning : []));
  expect(warnings.toSorted((a, b) => a.message.localeCompare(b.message))).toEqual(
    ["arch", "os"].map((label) => ({
      code: "server-warning",
      object: "Deployment/web",
      message: expect.stringContaining(`use "kubernetes.io/${label}" instead`),
    })),
  );
});

test("lists in pages, compressed, and starts over when the snapshot expires", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied();
  const names = ["a", "b", "c"];
  await Promise.all(names.map((name) => cluster.apply(type, kit.map(name, { big: name.repeat(200_000) }))));
  // The real server pages whatever it is asked to, so smaller pages need only a smaller limit.
  proxy.rewrite(({ query }) => query.has("limit") && query.set("limit", "1"));
  const listed = async () => (await cluster.list(kit.maps)).map(({ metadata, data }) => [metadata.name, data]);
  const expected = names.map((name) => [name, { big: name.repeat(200_000) }]);

  expect(await listed()).toEqual(expected);
  expect(proxy.requests.filter(({ query }) => query.has("continue")).length).toBeGreaterThanOrEqual(2);
  proxy.inject({ when: ({ query }) => query.has("continue"), fault: { status: 410 } });
  expect(await listed()).toEqual(expected);
  expect(proxy.requests.at(-1)?.headers["accept-encoding"]).toBe("gzip");
});

test("discovery takes two requests, and the legacy form gives the same types", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied();
  const [aggregated] = await Promise.all([cluster.discover(), cluster.discover()]);
  expect(proxy.requests).toHaveLength(2);
  expect(aggregated.types).toContainEqual(
    expect.objectContaining({ ...TYPES.Deployment, shortNames: ["deploy"], subresources: ["scale", "status"] }),
  );

  proxy.rewrite(({ headers }) => (headers.accept = "application/json"));
  proxy.inject({ when: ({ path }) => path === "/apis/policy/v1", fault: { status: 503 } });
  const legacy = await cluster.discover({ refresh: true });
  expect(legacy.brokenGroups).toContain("policy");
  for (const group of ["", "apps", "autoscaling"]) {
    const [actual, expected] = [legacy, aggregated].map(({ types }) => types.filter((each) => each.group === group));
    expect(actual).toEqual(expected);
  }
});

test("names the permissions that an account lacks, in few requests", async ({ kit }) => {
  const { namespace } = kit;
  const rules = [
    { apiGroups: ["apps"], resources: ["*"], verbs: ["*"] },
    { apiGroups: [""], resources: ["pods", "*/log"], verbs: ["get", "list"] },
    { apiGroups: [""], resources: ["secrets"], resourceNames: ["one"], verbs: ["get"] },
  ];
  const { cluster, proxy } = await kit.proxied({ kubeconfig: await kit.kubeconfigFor({ rules }) });
  const held = [
    { verb: "patch", group: "apps", resource: "deployments", namespace },
    { verb: "get", group: "", resource: "pods", subresource: "log", namespace },
  ];
  const lacking = [
    { verb: "get", group: "", resource: "secrets", namespace },
    { verb: "get", group: "", resource: "pods", subresource: "exec", namespace },
    { verb: "list", group: "", resource: "pods" },
  ];
  expect(await cluster.denied(held)).toEqual([]);
  expect(await cluster.denied([...held, ...lacking])).toEqual(lacking);
  expect(proxy.requests).toHaveLength(1 + lacking.length);
  expect(await cluster.whoAmI()).toMatch(`system:serviceaccount:${namespace}:`);

  const { ended } = await kit.view(cluster, { type: TYPES.Pod, namespace });
  expect(await ended).toBeInstanceOf(ApiError);
  expect(await ended).toMatchObject({ code: 403 });
});

test("a signal ends a call with its reason, and a follow quietly", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied({ concurrency: 1 });
  const { arrived, release } = proxy.hold(({ write }) => write);
  const stop = new AbortController();
  const { signal } = stop;
  const following = cluster.follow(kit.maps, { onList() {}, onChange() {} }, signal);
  const calls = Promise.allSettled(["a", "b"].map((name) => cluster.apply(type, kit.map(name), { signal })));
  await arrived;
  await until(() => proxy.openStreams() === 1);
  stop.abort("enough");
  expect(await calls).toEqual([1, 2].map(() => ({ status: "rejected", reason: "enough" })));
  await following;
  await until(() => proxy.openStreams() === 0);
  release();
  await cluster.apply(type, kit.map("c"));
  expect(proxy.requests.filter(({ write }) => write).map(({ path }) => path.at(-1))).toEqual(["a", "c"]);
});

containerTest.for([false, true])(
  "a log is followed whole across reconnections (HTTP/1.1: %s)",
  async (http1, { kit }) => {
    const script = "for i in $(seq 30); do seq $((i*100-99)) $((i*100)); echo same; echo same; sleep 0.1; done";
    const pod = taskPod({ script: `${script}; head -c 3000000 /dev/zero | tr '\\0' x; echo; echo last`, gated: true });
    await kit.apply(pod);
    await kit.gate.held();
    const { cluster, proxy } = await kit.proxied({ http1 });
    const isLog = ({ query }: { query: URLSearchParams }) => query.has("follow");
    proxy.inject({ when: isLog, times: 7, fault: { status: 503 } });
    proxy.inject({ when: isLog, chance: 0.5, fault: { stop: "cut", after: 150 } });
    proxy.inject({ when: isLog, fault: { stop: "end", after: 150 } });
    const log = { namespace: kit.namespace, pod: "task", container: "task" };
    const lines: string[] = [];
    const following = cluster.followLog(log, (line) => lines.push(line.replace(/x+/, (xs) => `${xs.length} x`)));
    await until(() => proxy.requests.filter(isLog).length > 10);
    await kit.gate.open("task");
    await following;

    const hundred = (from: number) => Array.from({ length: 100 }, (_, i) => String(from * 100 + i + 1));
    const numbered = Array.from({ length: 30 }, (_, i) => [...hundred(i), "same", "same"]).flat();
    expect(lines).toEqual([...numbered, "1048576 x…", "last"]);
    expect(await cluster.tailLog({ ...log, lines: 1 })).toEqual(["last"]);
    await expect(cluster.tailLog({ ...log, lines: 1, previous: true })).rejects.toMatchObject({ code: 400 });
  },
);
