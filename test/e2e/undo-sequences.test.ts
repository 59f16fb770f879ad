// Seeded sequences of deploys, hand edits, failures and kills, against a model of what each object should hold.
import fc from "fast-check";
import { resultOf } from "../../src/engine/result.ts";
import { Unreachable } from "../../src/model/problem.ts";
import type { ReleaseSession } from "../../src/release/access.ts";
import { deployThrough, withSession } from "../support/engine.ts";
import { claim, configMap, expect, type Json, type Sandbox, service, test } from "../support/index.ts";
import { namesOf } from "../support/verdicts.ts";

const NAMES = ["a", "b", "c"] as const;
type Values = Partial<Record<string, string>>;

const wanted = fc.record({
  values: fc.dictionary(fc.constantFrom(...NAMES), fc.constantFrom("1", "2", "3"), { minKeys: 1 }),
  claims: fc.subarray(["x", "y"]),
});
const action = fc.oneof(
  fc.record({ type: fc.constantFrom("pass", "fail", "fail", "keep"), wanted }),
  fc.record({ type: fc.constant("kill"), wanted, after: fc.integer({ min: 0, max: 5 }) }),
  fc.record({ type: fc.constant("edit"), name: fc.constantFrom(...NAMES) }),
);
const SEQUENCES = fc.sample(fc.array(action, { minLength: 12, maxLength: 12 }), { seed: 20_260_101, numRuns: 8 });

/** A Service with nothing to select fails at once, and after the config has been written. */
function manifestsOf({ type, wanted: { values, claims } }: Json): Json[] {
  return [
    ...Object.entries<string>(values).map(([name, value]) => configMap({ name, data: { value } })),
    ...claims.map((name: string) => claim({ name, annotations: { "tiderun.dev/wait": "false" } })),
    ...(type === "fail" || type === "keep" ? [service({ name: "orphan" })] : []),
  ];
}

/** Notes the ConfigMaps that are written, before and during the rollback. After `limit` writes, contact is lost. */
function watched(session: ReleaseSession, limit = Infinity) {
  const writes = { deploy: new Set<string>(), rollback: new Set<string>() };
  let current = writes.deploy;
  let count = 0;
  const cluster: Json = { ...session.cluster };
  for (const verb of ["apply", "create", "update", "patch", "remove"] as const)
    cluster[verb] = async (...args: Json[]) => {
      if (!args.at(-1)?.dryRun) {
        if (count++ >= limit) throw new Unreachable({ code: "unreachable", message: "killed" });
        const [kind, name] = args[0].type ? [args[0].type.kind, args[0].name] : [args[0].kind, args[1].metadata.name];
        if (kind === "ConfigMap") current.add(name);
      }
      return (session.cluster[verb] as Json)(...args);
    };
  const emit = ({ type }: Json) => {
    if (type === "rolling-back") current = writes.rollback;
  };
  return { writes, session: { ...session, cluster, emit } };
}

async function valuesIn({ list }: Sandbox): Promise<Values> {
  const maps = (await list("ConfigMap")).filter(({ data }) => data.value);
  return Object.fromEntries(maps.map(({ metadata, data }) => [metadata.name, data.value]));
}

test.for(SEQUENCES.map((sequence, index) => ({ sequence, index })))(
  "sequence $index: a rollback writes only what was tried, returns it to what ran before, and no claim goes",
  async ({ sequence }, { sandbox, kubectl }) => {
    await withSession(sandbox, async (plain) => {
      await deployThrough(plain, [configMap({ name: "a", data: { value: "0" } })]);
      /** What a rollback should leave, and what the attempts since the last pass may have written. */
      let settled = await valuesIn(sandbox);
      const tried = new Set<string>();
      let claims: string[] = [];

      for (const [index, step] of sequence.entries() as Iterable<[number, Json]>) {
        const before = await valuesIn(sandbox);
        const story = JSON.stringify(sequence.slice(0, index + 1));
        if (step.type === "edit") {
          if (!before[step.name]) continue;
          await kubectl("patch", "configmap", step.name, "-p", JSON.stringify({ data: { value: `fix ${index}` } }));
          settled[step.name] = `fix ${index}`;
          continue;
        }
        const { session, writes } = watched(plain, step.after);
        const options = { yes: true, onFailure: step.type === "keep" ? "keep" : "rollback" };
        const result = resultOf(await deployThrough(session, manifestsOf(step), options));
        const after = await valuesIn(sandbox);
        for (const name of step.type === "kill" ? NAMES : writes.deploy) tried.add(name);

        if (result.outcome === "succeeded") expect(after, story).toEqual(step.wanted.values);
        if (step.type === "pass") expect(result.outcome, story).toBe("succeeded");
        if (step.type === "fail") {
          expect(result.rollback?.outcome, story).toBe("succeeded");
          expect(
            [...writes.rollback].filter((name) => !tried.has(name)),
            story,
          ).toEqual([]);
          expect(after, story).toEqual(settled);
        }
        if (result.outcome === "succeeded" || step.type === "fail") {
          settled = after;
          tried.clear();
        }
        const present = await namesOf(sandbox, "PersistentVolumeClaim");
        expect(present, story).toEqual(expect.arrayContaining(claims));
        claims = present;
      }
    });
  },
);
