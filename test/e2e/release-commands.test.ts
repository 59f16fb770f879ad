import { load, loadAll } from "js-yaml";
import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  claim,
  configMap,
  deployment,
  expect,
  IMAGE,
  type Json,
  OTHER_IMAGE,
  secret,
  service,
  test,
  toYaml,
} from "../support/index.ts";
import {
  actionsOf,
  ask,
  codesOf,
  ended,
  exits,
  historyOf,
  namesOf,
  passes,
  usesConfig,
  widgets,
} from "../support/verdicts.ts";

const greeting = (text: string) => configMap({ data: { greeting: text } });

test("plan shows each change in order, without noise, and writes nothing", async ({ sandbox, onTestFinished }) => {
  const idle = { replicas: 0, container: usesConfig() };
  const frozen = (value: string) => ({
    ...configMap({ name: "frozen", data: { value }, annotations: { "tiderun.dev/replace": "true" } }),
    immutable: true,
  });
  const keys = (password: string) => secret({ data: { password, user: "the-same-user" } });
  const same = [deployment(idle), service()];
  const api = (image: string) => deployment({ name: "api", replicas: 0, image });
  await passes(
    sandbox.deploy([
      ...same,
      api(IMAGE),
      greeting("one"),
      frozen("1"),
      keys("old-password"),
      configMap({ name: "old" }),
    ]),
  );
  await sandbox.patch("Deployment/api", { metadata: { annotations: { "example.com/theirs": "noise" } } });

  const proxy = await startFaultProxy(sandbox.options.kubeconfig);
  onTestFinished(proxy.close);
  const next = [
    ...same,
    api(OTHER_IMAGE),
    greeting("two"),
    frozen("2"),
    keys("new-password"),
    configMap({ name: "new" }),
  ];
  const { changes } = await passes(ask(sandbox, ["plan", "app", "--kubeconfig", proxy.kubeconfig], next));
  expect(proxy.requests.filter(({ write, path }) => write || path.includes("/leases"))).toEqual([]);

  expect(actionsOf(changes)).toEqual({
    "ConfigMap/settings": "updated",
    "ConfigMap/frozen": "replaced",
    "Secret/credentials": "updated",
    "ConfigMap/new": "created",
    "Deployment/web": "updated",
    "Deployment/api": "updated",
    "ConfigMap/old": "pruned",
  });
  expect(changes.map(({ stage }: Json) => stage).join()).toBe("config,config,config,config,main,main,prune");
  expect(changes.filter(({ rolls }: Json) => rolls).map(({ name }: Json) => name)).toEqual(["web", "api"]);
  const changed = (name: string) => changes.find((change: Json) => change.name === name).diff.match(/^[+-].*/gm);
  expect(changed("api")).toEqual([expect.stringContaining(IMAGE), expect.stringContaining(OTHER_IMAGE)]);
  expect(changed("credentials")).toEqual([
    expect.stringMatching(/^-\s+password: /),
    expect.stringMatching(/^\+\s+password: /),
  ]);

  const text = await sandbox.tiderun(["plan", "app", "-f", "-"], { input: toYaml(next), env: { FORCE_COLOR: "1" } });
  expect(text.stdout).toContain("\u001B[32m");
  expect(text.stdout).not.toMatch(/-password|LXBhc3N3b3Jk|imagePullPolicy|noise/);
});

test("history tells who changed what, and prints a revision without its Secrets", async ({ sandbox, deploy }) => {
  await passes(deploy([greeting("one"), secret()], "-m", "The first"));
  await passes(deploy([greeting("two"), secret()], "-m", "The second"));
  expect(await passes(deploy([secret(), greeting("two")], "-m", "No change"))).toMatchObject({ revision: 2 });

  const revisions = await historyOf(sandbox);
  expect(revisions).toMatchObject([
    { revision: 1, outcome: "succeeded", message: "The first" },
    { revision: 2, outcome: "succeeded", message: "The second", changes: ["updated ConfigMap/settings"] },
  ]);
  const review = await sandbox.api("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {});
  expect(revisions[1].user).toContain(review.status.userInfo.username);
  expect(Date.parse(revisions[1].time)).toBeGreaterThan(Date.parse(revisions[0].time));
  expect((await sandbox.tiderun(["history", "app"])).stdout).toMatch(
    /^2 .*succeeded.*The second.*ConfigMap\/settings/m,
  );

  const { stdout, stderr } = await sandbox.tiderun(["history", "app", "--revision", "1"]);
  expect(load(stdout)).toMatchObject(greeting("one"));
  expect(stderr).toContain("Secret/credentials");
  for (const args of [["app", "--revision", "9"], ["other"]])
    expect((await sandbox.tiderun(["history", ...args])).code).toBe(2);
});

test("rolling back again goes further back, and never to what was abandoned", async ({ sandbox, deploy, get }) => {
  const live = async () => (await get("ConfigMap/settings")).data.greeting;
  const back = async (...flags: string[]) => {
    await passes(ask(sandbox, ["rollback", "app", ...flags]));
    return live();
  };
  for (const text of ["one", "two", "three"]) await passes(deploy([greeting(text), secret()]));

  const { changes } = await passes(ask(sandbox, ["rollback", "app", "--dry-run"]));
  expect(changes).toMatchObject([{ name: "settings", diff: expect.stringMatching(/^\+.*two$/m) }]);
  const { stdout, stderr } = await sandbox.tiderun(["rollback", "app", "--dry-run", "-o", "yaml"]);
  expect(loadAll(stdout)).toMatchObject([greeting("two")]);
  expect(stderr).toContain("Secret/credentials");
  expect([await live(), (await historyOf(sandbox)).length]).toEqual(["three", 3]);

  expect(await back()).toBe("two");
  await passes(deploy([greeting("four"), secret()]));
  expect([await back(), await back()]).toEqual(["two", "one"]);
  expect(codesOf((await exits(2, ask(sandbox, ["rollback", "app"]))).problems)).toEqual(["revision-not-found"]);
  expect(await back("--to-revision", "3")).toBe("three");
});

test("the last ten revisions are kept, and always the last good one", async ({ sandbox, deploy, get }) => {
  await passes(deploy(greeting("good")));
  for (let i = 2; i <= 12; i++) await exits(1, deploy([greeting(`bad ${i}`), service()], "--on-failure", "keep"));
  const kept = [1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
  expect((await historyOf(sandbox)).map(({ revision }) => revision)).toEqual(kept);
  expect(await namesOf(sandbox, "Secret")).toHaveLength(kept.length + 1);
  await passes(ask(sandbox, ["rollback", "app"]));
  expect((await get("ConfigMap/settings")).data.greeting).toBe("good");
});

test("delete goes in reverse, names a finalizer, waits, and keeps data", async ({ sandbox, deploy, get }) => {
  const { crd, kind, widget } = widgets(sandbox);
  const finalized = widget("one", { size: 1 }, { finalizers: ["example.com/tidy-up"] });
  await passes(deploy([crd, finalized, deployment({ name: "operator" }), configMap(), claim()], "--settle", "0s"));
  const remove = (...flags: string[]) => ask(sandbox, ["delete", "app", ...flags]);

  expect(codesOf((await exits(2, remove())).problems)).toEqual(["needs-confirmation"]);
  const { changes } = await passes(remove("--dry-run"));
  const pruned = changes.filter(({ action }: Json) => action === "pruned");
  expect(pruned.map(({ name }: Json) => name)).toEqual(["one", "operator", "settings"]);
  expect((await get(`${kind}/one`)).metadata.deletionTimestamp).toBeUndefined();

  const { problems } = await exits(70, remove("--yes", "--timeout", "1s"));
  expect(problems).toMatchObject([{ object: "Widget/one", message: expect.stringContaining("example.com/tidy-up") }]);
  expect((await get("Deployment/operator")).metadata.deletionTimestamp).toBeUndefined();

  const running = sandbox.start(["delete", "app", "--yes", "-o", "ndjson"]);
  await running.printed("example.com/tidy-up");
  await sandbox.patch(`${kind}/one`, { metadata: { finalizers: null } });
  const kept = (await passes(ended(running))).resources.filter(({ action }: Json) => action === "kept");
  expect(kept.map((one: Json) => one.kind).toSorted()).toEqual(["CustomResourceDefinition", "PersistentVolumeClaim"]);
  expect([await namesOf(sandbox, "Pod"), await namesOf(sandbox, "ConfigMap")]).toEqual([[], []]);
  expect(await namesOf(sandbox, "PersistentVolumeClaim")).toEqual(["data"]);

  await passes(remove("--yes", "--prune-data"));
  for (const left of ["PersistentVolumeClaim", "Secret", "Lease"]) expect(await namesOf(sandbox, left)).toEqual([]);
  expect(await get(`CustomResourceDefinition/${crd.metadata.name}`)).toBeUndefined();
});
