// What the commands' own tests cannot show: who owns a field afterwards, and writes that race.
import { connect } from "../../src/kube/connect.ts";
import { idOf } from "../../src/model/object.ts";
import { isPaused, pauseWorkload, resumeWorkload } from "../../src/workloads/pause.ts";
import { replaceTemplate } from "../../src/workloads/patch.ts";
import { editWorkload, workloadAddressOf } from "../../src/workloads/workload.ts";
import { daemonSet, deployment, expect, statefulSet, test } from "../support/index.ts";

/** Stores a workload that runs no pod, as a server-side applier that never forces. */
async function setUp({ options, namespace }, manifest, onTestFinished) {
  const cluster = await connect({ ...options, emit: () => {} });
  onTestFinished(cluster.close);
  const id = { ...idOf(manifest), namespace };
  const apply = (spec = {}) => {
    const body = { ...manifest, metadata: { ...manifest.metadata, namespace }, spec: { ...manifest.spec, ...spec } };
    return cluster.apply(workloadAddressOf(id).type, body, { manager: "gitops" });
  };
  return { cluster, id, apply };
}

const SET = statefulSet({ replicas: 0 });
const DAEMONS = daemonSet({ pod: { nodeSelector: { absent: "true" } } });
const partition = (value) => ({ updateStrategy: { rollingUpdate: { partition: value } } });
const strategy = (type, rollingUpdate) => ({ updateStrategy: { type, rollingUpdate } });

test.for([
  ["a Deployment", deployment({ replicas: 0 }), {}, { paused: false }],
  ["a StatefulSet with the default strategy", SET, {}, partition(1)],
  ["a StatefulSet whose partition changes", SET, partition(2), partition(1)],
  ["a StatefulSet whose partition is dropped", SET, partition(2), {}],
  ["a StatefulSet with a bare type", SET, strategy("RollingUpdate"), partition(1)],
  ["a StatefulSet on OnDelete", SET, strategy("OnDelete"), strategy("RollingUpdate")],
  ["a DaemonSet with the default strategy", DAEMONS, {}, strategy("OnDelete")],
  [
    "a DaemonSet that surges",
    DAEMONS,
    strategy("RollingUpdate", { maxSurge: 1, maxUnavailable: 0 }),
    strategy("OnDelete"),
  ],
])("pause and resume leave no trace on %s", async ([, manifest, before, after], { sandbox, onTestFinished }) => {
  const { cluster, id, apply } = await setUp(sandbox, manifest, onTestFinished);
  const original = await apply(before);

  const paused = await pauseWorkload(cluster, id);
  expect([paused.changed, isPaused(paused.object)]).toEqual([true, true]);
  expect((await pauseWorkload(cluster, id)).changed).toBe(false);
  const { object, changed } = await resumeWorkload(cluster, id);
  expect([changed, (await resumeWorkload(cluster, id)).changed]).toEqual([true, false]);

  const fieldsOf = ({ metadata }) =>
    metadata.managedFields
      .filter(({ subresource }) => !subresource)
      .map(({ manager, fieldsV1 }) => [manager, fieldsV1]);
  expect(object.spec).toEqual(original.spec);
  expect(fieldsOf(object)).toEqual(fieldsOf(original));
  const { spec } = await apply(after);
  expect(spec.updateStrategy?.rollingUpdate?.partition ?? 0).toBe(after.updateStrategy?.rollingUpdate?.partition ?? 0);
});

test("a strategy that someone set during the pause is kept", async ({ sandbox, patch, onTestFinished }) => {
  const { cluster, id, apply } = await setUp(sandbox, SET, onTestFinished);
  await apply();
  await pauseWorkload(cluster, id);
  await patch("StatefulSet/db", { spec: partition(4) });
  const { object } = await resumeWorkload(cluster, id);
  expect([object.spec.updateStrategy.rollingUpdate.partition, object.metadata.annotations]).toEqual([4, undefined]);
});

test.for([
  ["a merge patch", (limit) => ({ spec: { revisionHistoryLimit: limit } })],
  ["a JSON Patch", (limit) => [{ op: "replace", path: "/spec/revisionHistoryLimit", value: limit }]],
])("%s that loses a race is decided again", async ([, change], { sandbox, onTestFinished }) => {
  const { cluster, id, apply } = await setUp(sandbox, deployment({ replicas: 0 }), onTestFinished);
  await apply({ minReadySeconds: 1 });
  const { object } = await editWorkload(cluster, id, async (live) => {
    await apply({ minReadySeconds: 7 });
    return change(live.spec.minReadySeconds);
  });
  expect(object.spec.revisionHistoryLimit).toBe(7);
});

test("undo does not overwrite a template that it has not seen", async ({ sandbox, get, onTestFinished }) => {
  const { cluster, id, apply } = await setUp(sandbox, SET, onTestFinished);
  const { spec: first } = await apply();
  const seen = await apply({ template: statefulSet({ version: "v2" }).spec.template });
  const { spec: latest } = await apply({ template: statefulSet({ version: "v3" }).spec.template });
  await expect(replaceTemplate(cluster, seen, first)).rejects.toMatchObject({ problems: [{ code: "superseded" }] });
  expect((await get(`StatefulSet/${id.name}`)).spec.template).toEqual(latest.template);
});
