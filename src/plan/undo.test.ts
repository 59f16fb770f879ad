import { expect, test } from "vitest";
import { configMap, deployment, job, service, statefulSet } from "../../test/support/manifests.ts";
import { changesOf, deployed, desiredOf, DISCOVERY, edited, EMPTY } from "../../test/support/recorded.ts";
import { keyOf, nameOf } from "../model/object.ts";
import type { UndoEntry } from "../model/record.ts";
import { amended } from "../release/inventory.ts";
import { findRemovals } from "./removals.ts";
import { withRollbackLimits } from "./rollback-rules.ts";
import type { LiveState } from "./types.ts";
import { undoManifests } from "./undo-input.ts";
import { planUndo, ranBefore } from "./undo.ts";

type Past = { state: LiveState; undo: UndoEntry[] };

function draftOf(manifests: any[], state: LiveState) {
  const changes = changesOf(manifests, state);
  return {
    changes,
    removals: findRemovals(changes, state, { discovery: DISCOVERY, claimOwners: new Map() }, {}).removals,
  };
}

const passed = (...manifests: any[]): Past => ({ state: deployed(manifests), undo: [] });

/** After a deploy that wrote everything, and then was killed or left in place. */
function attempted(manifests: any[], { state, undo: earlier }: Past): Past {
  const undo = planUndo(draftOf(manifests, state), state, earlier);
  const after = deployed(manifests, state);
  const keys = undo.map(({ id }) => keyOf(id));
  return {
    state: { ...after, inventory: amended(after.inventory, keys, (entry) => ({ ...entry, attempt: 2 })) },
    undo,
  };
}

const change = (past: Past, name: string, edit: (live: any) => unknown): Past => ({
  ...past,
  state: edited(past.state, name, edit),
});
const level = (value: string) => configMap({ data: { level: value } });
const byHand = (value: string) => (live: any) => {
  const entry = {
    manager: "kubectl-edit",
    operation: "Update",
    apiVersion: "v1",
    fieldsV1: { "f:data": { "f:level": {} } },
  };
  return { ...live, data: { level: value }, metadata: { ...live.metadata, managedFields: [entry] } };
};
const dns = (version: string) => deployment({ name: `dns-${version}` });
const stopped = change(attempted([dns("v2")], passed(dns("v1"))), "dns-v1", () => undefined);

function printed({ id, object }: UndoEntry): string {
  return object ? [id.name, (object.data as any)?.level].filter(Boolean).join("=") : `no ${id.name}`;
}

test.each([
  ["a change", passed(level("1")), [level("2")], "settings=1"],
  ["no change", passed(level("1"), dns("v1")), [level("1"), dns("v1")], ""],
  ["a change over a hotfix", change(passed(level("1")), "settings", byHand("fix")), [level("2")], "settings=fix"],
  ["a change over an attempt", attempted([level("2")], passed(level("1"))), [level("3")], "settings=1"],
  ["the same attempt again", attempted([level("2")], passed(level("1"))), [level("2")], "settings=1"],
  [
    "a change over a hotfix of an attempt",
    change(attempted([level("2")], passed(level("1"))), "settings", byHand("fix")),
    [level("3")],
    "settings=fix",
  ],
  ["the repair of a deletion", change(passed(level("1")), "settings", () => undefined), [level("1")], ""],
  ["a task", passed(level("1")), [level("1"), job()], ""],
  ["a new version", passed(dns("v1")), [dns("v2")], "no dns-v2, dns-v1"],
  ["a version whose predecessor was stopped", stopped, [dns("v2")], "no dns-v2, dns-v1"],
  ["the version after that", stopped, [dns("v3")], "no dns-v3, no dns-v2, dns-v1"],
])("the undo of %s", (_, { state, undo }, manifests, expected) => {
  expect(planUndo(draftOf(manifests, state), state, undo).map(printed).join(", ")).toBe(expected);
});

test.each([
  ["nothing", false, { state: EMPTY, undo: [] }],
  ["an attempt that never passed", false, attempted([level("1")], { state: EMPTY, undo: [] })],
  ["a deploy that passed", true, passed(level("1"))],
])("after %s, there is something to return to: %s", (_, expected, { state, undo }) => {
  const draft = draftOf([level("2")], state);
  expect(ranBefore(draft, planUndo(draft, state, undo))).toBe(expected);
});

test("a rollback's input restores what was overwritten, lacks what was created, and touches nothing else", () => {
  const { state, undo } = attempted([level("2"), dns("v1"), deployment()], passed(level("1"), dns("v1")));
  const written = edited(state, "settings", (live) => ({ ...live, metadata: { ...live.metadata, generation: 3 } }));
  expect(undoManifests(undo, written.live).map(({ object, untouched }) => [nameOf(object), untouched])).toEqual([
    ["ConfigMap/settings", false],
    ["Deployment/dns-v1", true],
  ]);
});

test.each([
  ["Delete", 3, 3],
  ["Delete", 1, 2],
  ["Retain", 3, 2],
])("with whenScaled: %s and %i pods, a rollback to 2 leaves %i", (whenScaled, replicas, expected) => {
  const sized = (count: number) =>
    statefulSet({ spec: { replicas: count, persistentVolumeClaimRetentionPolicy: { whenScaled } } });
  expect(withRollbackLimits(desiredOf([sized(2)]), deployed([sized(replicas)]), {})[0]?.object.spec).toMatchObject({
    replicas: expected,
  });
});

const hotfix = (live: any) => {
  const fieldsV1 = { "f:spec": { "f:template": { "f:spec": { "f:hostname": {} } } } };
  return {
    ...live,
    metadata: {
      ...live.metadata,
      managedFields: [{ manager: "kubectl-set", operation: "Update", apiVersion: "apps/v1", fieldsV1 }],
    },
  };
};
const complete = (live: any) => ({
  ...live,
  status: {
    observedGeneration: 2,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: 1,
    availableReplicas: 1,
    currentRevision: "a",
    updateRevision: "a",
  },
});
const reads = { container: { envFrom: [{ configMapRef: { name: "settings" } }] } };
const database = (version: string) => statefulSet({ version, ...reads, spec: { volumeClaimTemplates: [{}] } });
const web = (version: string) => deployment({ version, ...reads });

test.each([
  ["a hotfix", web, "web", hotfix, "v2"],
  ["a database whose rollout completed", database, "db", complete, "v2"],
  ["a database whose rollout did not", database, "db", (live: any) => live, "v1"],
  ["a stateless workload whose rollout completed", web, "web", complete, "v1"],
])(
  "after an attempt that ended in %s, the workload and its config settle or return",
  (_, workload, name, edit, version) => {
    const second = [workload("v2"), level("v2"), service({ name })];
    const { state, undo } = change(attempted(second, passed(workload("v1"), level("v1"))), name, (live) =>
      live.kind === "Service" ? live : edit(live),
    );
    const entries = planUndo(draftOf([workload("v3"), level("v2"), service({ name })], state), state, undo);
    expect(entries.slice(1).map(printed)).toEqual(version === "v1" ? ["settings=v1", `no ${name}`] : []);
  },
);
