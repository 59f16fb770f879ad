// Every front end goes through the one pipeline, so the same input must fare the same in each.
import { execute } from "../../src/engine/execute.ts";
import { waitOptionsOf } from "../../src/commands/validate.ts";
import { shop, versionsIn } from "../support/blue-green.ts";
import { deployThrough, withSession } from "../support/engine.ts";
import {
  configMap,
  deployment,
  describe,
  expect,
  job,
  type Json,
  openSandbox,
  type Sandbox,
  test,
} from "../support/index.ts";
import { kraneIn } from "../support/krane.ts";
import type { Finished } from "../support/process.ts";
import { ask, MISSING_IMAGE, passes, uidOf, versionOf } from "../support/verdicts.ts";

const FRONT_ENDS: Record<string, (box: Sandbox, manifests: Json[]) => Promise<Finished>> = {
  deploy: (box, manifests) => box.tiderun(["deploy", "app", "-f", box.file("app.yaml", manifests)]),
  "krane deploy": (box, manifests) => kraneIn(box).deploy(manifests, "--on-failure", "rollback"),
  "addons sync": (box, manifests) => {
    box.file("addons/app.yaml", manifests);
    return box.tiderun(["addons", "sync", "addons"]);
  },
};

const template = {
  apiVersion: "template.openshift.io/v1",
  kind: "Template",
  metadata: { name: "app" },
  parameters: [{ name: "PASSWORD", generate: "expression", from: "[a-z]{16}" }],
  objects: [{ apiVersion: "v1", kind: "Secret", metadata: { name: "made" }, stringData: { password: "${PASSWORD}" } }],
};

describe.for(Object.entries(FRONT_ENDS))("%s", ([name, send]) => {
  async function exits(code: number, box: Sandbox, manifests: Json[]): Promise<Finished> {
    const finished = await send(box, manifests);
    expect(finished.code, finished.stderr).toBe(code);
    return finished;
  }

  test("never changes a generated password", async ({ sandbox, get }) => {
    if (name === "krane deploy") {
      expect((await exits(1, sandbox, [template])).stderr).toContain("PASSWORD is generated");
      expect(await get("Secret/made")).toBeUndefined();
      return;
    }
    await exits(0, sandbox, [template]);
    const { data } = await get("Secret/made");
    await exits(0, sandbox, [template, configMap()]);
    expect((await get("Secret/made")).data).toEqual(data);
  });

  test("runs a pre-install hook once, before the workloads", async ({ sandbox, gate, get, remove }) => {
    const hook = job({ gated: true, annotations: { "helm.sh/hook": "pre-install" } });
    const installing = exits(0, sandbox, [hook, deployment()]);
    const [pod] = await gate.held();
    expect(await get("Deployment/web")).toBeUndefined();
    await gate.open(pod);
    await installing;

    await remove("Job/migrate");
    await exits(0, sandbox, [hook, deployment({ version: "v2" })]);
    expect(await get("Job/migrate")).toBeUndefined();
  });

  test("gives a workload its watch period", async ({ sandbox }) => {
    const { stderr } = await exits(0, sandbox, [deployment({ annotations: { "tiderun.dev/observe": "1s" } })]);
    expect(stderr).toContain("Watching for 1s");
  });

  test("rolls back so that rollout undo skips the revision that failed", async ({ sandbox, get }) => {
    for (const version of ["v1", "v2"]) await exits(0, sandbox, [deployment({ version })]);
    await exits(1, sandbox, [deployment({ version: "v3", image: MISSING_IMAGE })]);
    expect(versionOf(await get("Deployment/web"))).toBe("v2");
    await passes(ask(sandbox, ["rollout", "undo", "deployment/web"]));
    expect(versionOf(await get("Deployment/web"))).toBe("v1");
  });

  test("undoes only what it wrote, to what was running", async ({ sandbox, get, kubectl }) => {
    await exits(0, sandbox, [deployment(), configMap()]);
    await kubectl("set", "env", "deployment/web", "VERSION=hotfix");
    const uid = await uidOf(sandbox, "ConfigMap/settings");
    await exits(1, sandbox, [deployment({ image: MISSING_IMAGE }), configMap(), configMap({ name: "new" })]);
    expect(versionOf(await get("Deployment/web"))).toBe("hotfix");
    expect([await uidOf(sandbox, "ConfigMap/settings"), await get("ConfigMap/new")]).toEqual([uid, undefined]);
  });

  // krane deploys to one namespace.
  if (name === "krane deploy") return;
  test("tells two objects of one name apart by their namespaces", async ({ sandbox, list }) => {
    const other = await openSandbox(sandbox.target);
    const twin = (options: object) => ({
      ...deployment(options),
      metadata: { name: "web", namespace: other.namespace },
    });
    await exits(0, sandbox, [deployment(), twin({})]);
    const { stderr } = await exits(1, sandbox, [deployment({ version: "v2" }), twin({ image: MISSING_IMAGE })]);
    expect(stderr).toContain(`error Deployment/web in ${other.namespace}`);
    const marked = [
      await list("ReplicaSet", "tiderun.dev/failed"),
      await other.list("ReplicaSet", "tiderun.dev/failed"),
    ];
    expect(marked.map(({ length }) => length)).toEqual([0, 1]);
    await other.close();
  });
});

test("a plan that has been through JSON runs", async ({ sandbox, deploy, get }) => {
  const release = (version: string) => [
    ...shop({ version, annotations: { "tiderun.dev/drain": "0s" } }),
    job({ version }),
  ];
  await passes(deploy([...release("v1"), configMap()]));
  const [execution] = await withSession(sandbox, async (session) => {
    const plan = JSON.parse(JSON.stringify((await deployThrough(session, release("v2"), {}, "preview")).plan));
    expect(new Set(plan.steps.map(({ type }: Json) => type))).toEqual(
      new Set(["apply", "await", "route", "observe", "prune"]),
    );
    return Promise.all(execute(session, plan, { policy: {}, waits: waitOptionsOf({ settle: 0 }) }));
  });
  expect(execution).toMatchObject({ outcome: "succeeded", problems: [] });
  expect([await versionsIn(sandbox), versionOf(await get("Job/migrate")), await get("ConfigMap/settings")]).toEqual([
    ["v2"],
    "v2",
    undefined,
  ]);
});
