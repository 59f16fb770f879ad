import { ApiError } from "../../src/kube/api-error.ts";
import { Unreachable } from "../../src/model/problem.ts";
import { TYPES } from "../../src/model/resource-type.ts";
import { kitFor, test } from "../support/connection.ts";
import { type Fault, QUOTA_CONFLICT } from "../support/fault-proxy.ts";
import { expect, openSandbox, privateCluster, until } from "../support/index.ts";

const { ConfigMap: type } = TYPES;
const PROTOCOLS = [
  { protocol: "HTTP/2", http1: false },
  { protocol: "HTTP/1.1", http1: true },
];
const numbered = (count: number) => Array.from({ length: count }, (_, i) => `map-${100 + i}`);

test.for(PROTOCOLS)("a silent link is noticed and replaced ($protocol)", async ({ http1 }, { kit }) => {
  const { cluster, proxy } = await kit.proxied({ http1 });
  const view = await kit.view(cluster);
  await until(() => proxy.openStreams() === 1);
  await cluster.apply(type, kit.map("a"));
  await until(() => view.changes.length === 1);
  proxy.silence();
  await cluster.apply(type, kit.map("b"));
  await until(() => view.contact.length === 3 && view.names().length === 2);
  expect(view).toMatchObject({ contact: [true, false, true], lists: 2 });
});

test("a link that is only quiet is kept", async ({ kit }) => {
  const [pinged, unpinged] = [await kit.proxied(), await kit.proxied({ http1: true })];
  const views = [await kit.view(pinged.cluster), await kit.view(unpinged.cluster)];
  // Two whole watches over HTTP/1.1 take longer than a silent link is given.
  await until(() => unpinged.proxy.requests.filter(({ watch }) => watch).length >= 3);
  expect(views).toMatchObject([{ contact: [true] }, { contact: [true] }]);
  expect(pinged.proxy.requests).toHaveLength(2);
});

test("a view whose watch does not reopen is stale until it has been listed again", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied();
  const view = await kit.view(cluster);
  await until(() => proxy.openStreams() === 1);
  const { release } = proxy.hold(({ watch }) => watch);
  proxy.stopStreams("end");
  await until(() => view.contact.includes(false));
  await kit.apply(kit.map("missed"));
  await cluster.list(kit.maps);
  release();
  await until(() => view.contact.length === 3 && proxy.openStreams() === 1);
  expect(view).toMatchObject({ lists: 2, changes: [] });
  expect(view.names()).toEqual(["missed"]);
});

test.for(PROTOCOLS)("faults on one request in five never surface ($protocol)", async ({ http1 }, { kit }) => {
  const { cluster, proxy } = await kit.proxied({ http1, seed: 7 });
  const faults: Fault[] = [{ status: 429 }, { status: 500 }, { status: 503 }, "lose-reply", "lose-request"];
  for (const fault of faults) proxy.inject({ chance: 0.04, fault });
  proxy.inject({ when: ({ write }) => write, chance: 0.04, fault: QUOTA_CONFLICT });
  proxy.inject({ when: ({ watch }) => watch, fault: { stop: "cut", after: 200 } });
  const view = await kit.view(cluster);
  const names = numbered(60);
  await Promise.all([cluster.discover(), ...names.map((name) => cluster.apply(type, kit.map(name)))]);
  await Promise.all(names.slice(20).map((name) => cluster.remove({ type, namespace: kit.namespace, name })));
  await cluster.apply(type, kit.map("last"));
  await until(() => view.names().includes("last"));
  expect(new Set(view.changes).size).toBe(view.changes.length);
  expect(view.names()).toEqual(["last", ...names.slice(0, 20)]);
  expect(proxy.requests.filter(({ fault, watch }) => fault && !watch).length).toBeGreaterThan(15);
});

test.for<Fault>(["lose-reply", { status: 504, stored: true }])("a write stored unheard: %j", async (fault, { kit }) => {
  const { cluster, proxy } = await kit.proxied();
  const loseNext = () => proxy.inject({ when: ({ write }) => write, times: 1, fault });
  const doubts: boolean[] = [];
  loseNext();
  const beforeSend = async (uncertain: boolean) => void doubts.push(uncertain);
  await expect(cluster.create(type, kit.map("named"), { beforeSend })).rejects.toMatchObject({ code: 409 });
  expect(doubts).toEqual([false, true]);

  loseNext();
  const unnamed = kit.map("");
  unnamed.metadata.generateName = "once-";
  const { name } = (await cluster.create(type, unnamed)).metadata;
  expect(name).toMatch(/^once-\w{5}$/);
  expect((await cluster.list(kit.maps)).map(({ metadata }) => metadata.name)).toEqual(["named", name]);

  loseNext();
  proxy.afterWrite(() => kit.apply(kit.map("named", { successor: "yes" })));
  expect(await cluster.remove({ type, namespace: kit.namespace, name: "named" })).toBe(true);
  expect(await kit.get("ConfigMap/named")).toMatchObject({ data: { successor: "yes" } });
});

test("beforeSend stops a write between tries", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied();
  proxy.inject({ times: 1, fault: { status: 429, retryAfter: 1 } });
  const beforeSend = async (uncertain: boolean) => {
    if (proxy.requests.length > 0) throw new Error(`stopped, uncertain: ${uncertain}`);
  };
  await expect(cluster.apply(type, kit.map("a"), { beforeSend })).rejects.toThrow("stopped, uncertain: false");
  expect(proxy.requests).toHaveLength(1);
});

test("a fault that persists ends the call", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied({ contactTimeout: 500 });
  const outcome = async (fault: Fault) => {
    const [before, remove] = [proxy.requests.length, proxy.inject({ fault })];
    const error = await cluster.apply(type, kit.map("a")).catch((thrown: unknown) => thrown);
    remove();
    return { error, tries: proxy.requests.length - before };
  };
  const webhook = { status: 500, message: 'Internal error occurred: failed calling webhook "check.example.com"' };
  expect(await outcome(webhook)).toEqual({ error: expect.any(ApiError), tries: 3 });
  expect(await outcome({ status: 500 })).toEqual({ error: expect.any(ApiError), tries: 6 });
  expect(await outcome({ status: 503 })).toMatchObject({ error: expect.any(Unreachable) });
});

test("one kind of fault does not use up the tries of the next", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied({ contactTimeout: 1 });
  proxy.inject({ times: 5, fault: { status: 429 } });
  proxy.inject({ times: 1, fault: { status: 500 } });
  expect(await cluster.apply(type, kit.map("a"))).toMatchObject({ metadata: { name: "a" } });
});

test("writes in flight are bounded, and an urgent one passes the queue", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied({ concurrency: 3 });
  const { release } = proxy.hold(({ path }) => path.includes("map-"));
  const writes = Promise.all(numbered(10).map((name) => cluster.apply(type, kit.map(name))));
  await until(() => proxy.requests.length >= 3);
  await cluster.apply(type, kit.map("urgent"), { urgent: true });
  expect(await cluster.list(kit.maps)).toHaveLength(1);
  expect(proxy.requests).toHaveLength(5);
  release();
  await writes;
});

test("a watch resumes quietly after a normal end, and lists again after a 410", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied();
  await kit.apply(kit.map("doomed"));
  await until(async () => (await cluster.list({ ...kit.maps, cached: true })).length === 1);
  const view = await kit.view(cluster, { ...kit.maps, cached: true, metadataOnly: true });
  await until(() => proxy.openStreams() === 1);
  proxy.stopStreams("end");
  await kit.apply(kit.map("a"));
  await until(() => view.changes.length > 0);
  expect(view).toMatchObject({ changes: ["+ConfigMap/a"], contact: [true], lists: 1 });

  const { arrived, release } = proxy.hold(({ watch }) => !watch);
  proxy.stopStreams("expire");
  expect((await arrived).query.has("resourceVersion")).toBe(false);
  expect(view.contact).toEqual([true, false]);
  await kit.remove("ConfigMap/doomed");
  release();
  await until(() => view.contact.length === 3);
  expect(view.names()).toEqual(["a"]);
});

test("a GOAWAY loses no request", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied({ concurrency: 4 });
  const view = await kit.view(cluster);
  proxy.afterWrite((_, count) => count % 8 === 0 && proxy.goAway());
  await Promise.all(numbered(30).map((name) => cluster.create(type, kit.map(name))));
  await until(() => view.names().length === 30);
  expect(proxy.connections()).toBeGreaterThan(2);
});

test("more watches than the server allows streams starve nothing", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied({ maxStreams: 4 });
  const views = await Promise.all(Array.from({ length: 10 }, () => kit.view(cluster)));
  await until(() => proxy.openStreams() === 10);
  await cluster.apply(type, kit.map("a"));
  await until(() => views.every((view) => view.names().length === 1));
});

test("an expired token is read again, and one that stays expired ends the call", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied();
  await cluster.list(kit.maps);
  proxy.expireToken();
  await Promise.all(numbered(5).map((name) => cluster.apply(type, kit.map(name))));
  proxy.expireToken(false);
  await expect(cluster.list(kit.maps)).rejects.toMatchObject({
    name: "Unreachable",
    problems: [{ code: "credentials" }],
  });
});

test.for(PROTOCOLS)("an outage is waited out ($protocol)", async ({ http1 }, { kit }) => {
  const { cluster, proxy } = await kit.proxied({ http1 });
  const notes = () => cluster.events.flatMap((event) => (event.type === "note" ? event.message : []));
  const view = await kit.view(cluster);
  proxy.outage(true);
  const write = cluster.apply(type, kit.map("a"));
  await until(() => notes().length > 0);
  expect(view.contact).toEqual([true, false]);
  proxy.outage(false);
  await write;
  await until(() => view.names().length === 1 && view.contact.at(-1));
  expect(view.contact).toEqual([true, false, true]);
  expect(notes()).toEqual([expect.stringMatching(/^Lost contact/), expect.stringMatching(/is back$/)]);
});

test("contact lost for good ends a follow, and later calls do not wait again", async ({ kit }) => {
  const { cluster, proxy } = await kit.proxied({ contactTimeout: 1500 });
  const view = await kit.view(cluster);
  proxy.outage(true);
  expect(await view.ended).toMatchObject({ name: "Unreachable", problems: [{ code: "unreachable" }] });
  expect(view.contact).toEqual([true, false]);
  const before = cluster.events.length;
  await expect(cluster.list(kit.maps)).rejects.toThrow(Unreachable);
  expect(cluster.events).toHaveLength(before + 1);
});

test("an account follows through a restart of the API server", async ({ onTestFinished }) => {
  const own = await privateCluster();
  onTestFinished(own.stop);
  const kit = kitFor(await openSandbox(own), (cleanUp) =>
    onTestFinished(async () => {
      await cleanUp();
    }),
  );
  kit.later(kit.close);
  const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["*"] }];
  const cluster = await kit.open({ kubeconfig: await kit.kubeconfigFor({ rules }), contactTimeout: 200_000 });
  const view = await kit.view(cluster);
  await own.stopApiServer();
  await until(() => view.contact.includes(false));
  await Promise.all([cluster.apply(type, kit.map("a")), own.startApiServer()]);
  await until(() => view.names().length === 1 && view.contact.at(-1));
  expect(view.names()).toEqual(["a"]);
});
