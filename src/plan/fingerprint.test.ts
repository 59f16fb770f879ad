import { expect, test } from "vitest";
import { applySetIdOf, PART_OF } from "../model/marks.ts";
import { idOf, withLabels } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import { needsComparing } from "./changes.ts";
import { markConfig } from "./config-mark.ts";
import { mayHaveDrifted } from "./drift/release.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { toDesired } from "./resolve.ts";

const release = { name: "app", namespace: "prod" };
const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings", namespace: "prod" } };

test.for([
  { owner: "app", isCompared: false },
  { owner: "other", isCompared: true },
])("an object of $owner with the recorded fingerprint is compared: $isCompared", ({ owner, isCompared }) => {
  const desired = toDesired({ object }, TYPES.ConfigMap);
  const stored = { ...object, metadata: { ...object.metadata, uid: "1" } };
  const live = withLabels(stored, { [PART_OF]: applySetIdOf({ ...release, name: owner }) });
  const entry = { ...idOf(object), uid: "1", digest: desired.digest, fingerprint: fingerprintOf(live) };
  const state = { release, inventory: new Map([[desired.key, entry]]), live: new Map([[desired.key, live]]) };

  expect([needsComparing(desired, state), mayHaveDrifted(release, entry, live)]).toEqual([isCompared, isCompared]);
});

test.for([
  { owner: "app", rolls: false },
  { owner: "other", rolls: true },
])("config of $owner with the recorded fingerprint and other data rolls its readers: $rolls", ({ owner, rolls }) => {
  const config = toDesired({ object: { ...object, data: { mode: "ours" } } }, TYPES.ConfigMap);
  const containers = [{ name: "web", envFrom: [{ configMapRef: { name: "settings" } }] }];
  const workload = {
    ...object,
    apiVersion: "apps/v1",
    kind: "Deployment",
    spec: { template: { spec: { containers } } },
  };
  const reader = toDesired({ object: workload }, TYPES.Deployment);
  const stored = { ...object, metadata: { ...object.metadata, uid: "1" }, data: { mode: "theirs" } };
  const live = withLabels(stored, { [PART_OF]: applySetIdOf({ ...release, name: owner }) });
  const entry = { ...idOf(object), uid: "1", digest: config.digest, fingerprint: fingerprintOf(live) };
  const state = {
    release,
    salt: "salt",
    inventory: new Map([[config.key, entry]]),
    live: new Map([
      [config.key, live],
      [reader.key, workload],
    ]),
  };

  expect(markConfig([config, reader], state)[1].digest !== reader.digest).toBe(rolls);
});
