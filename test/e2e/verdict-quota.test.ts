// A controller waits twice as long after each refusal, so a quota's refusal can outlast the shortage by minutes.
import { daemonSet, deployment, expect, type Sandbox, statefulSet, test, toYaml, until } from "../support/index.ts";
import { actionsOf, codesOf, ended, exits, passes } from "../support/verdicts.ts";

async function setQuota({ apply, get }: Sandbox, pods: string): Promise<void> {
  await apply({ apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "pods" }, spec: { hard: { pods } } });
  await until(async () => (await get("ResourceQuota/pods")).status.hard?.pods === pods);
}

/** Each change makes the controller try again, and be refused again. After 18 refusals it waits for 1,000 seconds. */
async function lengthenBackoff({ patch }: Sandbox, owner: string): Promise<void> {
  for (let count = 60; count >= 0; count--)
    await patch(owner, { metadata: { labels: { touched: count > 0 ? String(count) : null } } });
}

const isRefusal = ({ detail }) => detail?.includes("exceeded quota");

test.for([
  { kind: "ReplicaSet", manifest: deployment() },
  { kind: "StatefulSet", manifest: statefulSet() },
  { kind: "DaemonSet", manifest: daemonSet() },
])("the controller of a $kind is woken once the quota has room", async ({ kind, manifest }, { sandbox }) => {
  await setQuota(sandbox, "0");
  const running = sandbox.startDeploy(manifest, "--grace", "2m", "--timeout", "2m");
  await running.event(isRefusal);
  const [{ metadata }] = await sandbox.list(kind);
  await lengthenBackoff(sandbox, `${kind}/${metadata.name}`);
  await setQuota(sandbox, "1");
  await passes(ended(running));

  expect((await sandbox.get(`${kind}/${metadata.name}`)).metadata.labels).toEqual(metadata.labels);
  const again = await passes(sandbox.deploy(manifest));
  expect(Object.values(actionsOf(again.resources))).toEqual(["unchanged"]);
});

const all = (apiGroup: string, ...resources: string[]) => ({ apiGroups: [apiGroup], resources, verbs: ["*"] });
const DEPLOYER = [
  all("", "secrets", "pods", "pods/log", "events"),
  all("coordination.k8s.io", "leases"),
  all("apps", "deployments"),
];

async function deployAs(sandbox: Sandbox, replicaSetVerbs: string[], grace: string) {
  const rules = [...DEPLOYER, { apiGroups: ["apps"], resources: ["replicasets"], verbs: replicaSetVerbs }];
  const flags = ["--kubeconfig", await sandbox.kubeconfigFor({ rules }), "--grace", grace];
  await setQuota(sandbox, "0");
  return sandbox.start(["deploy", "app", "-f", "-", "-o", "ndjson", ...flags], { input: toYaml(deployment()) });
}

test("an account that cannot read the quota finds out by waking the controller", async ({ sandbox }) => {
  const running = await deployAs(sandbox, ["list", "watch", "patch"], "2m");
  await running.event(({ message }) => message?.startsWith("woke the controller of ReplicaSet/web-"));
  const [{ metadata }] = await sandbox.list("ReplicaSet");
  await lengthenBackoff(sandbox, `ReplicaSet/${metadata.name}`);
  await setQuota(sandbox, "1");
  await passes(ended(running));
});

test("an account that cannot wake the controller gets the quota's refusal as its verdict", async ({ sandbox }) => {
  const running = await deployAs(sandbox, ["list", "watch"], "1s");
  const { problems, warnings } = await exits(1, ended(running));
  expect(codesOf([...problems, ...warnings])).toEqual(["pod-rejected", "not-rolled-back"]);
  expect(running.events().filter(({ message }) => message?.startsWith("woke"))).toEqual([]);
});
