// Turns a plan into what is saved of it. A deploy does the same to its own plan, and the two are compared.
import type { Judging } from "../../model/judging.ts";
import { isKind } from "../../model/kinds.ts";
import { idOf, type Key, type KubeObject, type ObjectId } from "../../model/object.ts";
import type { Action } from "../../model/result.ts";
import type { SavedObject, SavedPlan } from "../../model/saved-plan.ts";
import { at, groupBy } from "../../util/data.ts";
import { toJson } from "../../util/json.ts";
import { isChanging } from "../changes.ts";
import { rollsPods } from "../rolls.ts";
import type { Step } from "../steps.ts";
import type { ApplyPolicy, Change, Plan } from "../types.ts";
import { differingFields, type Digester, withFieldDigests } from "./field-digests.ts";
import { checksumOf } from "./format.ts";
import { chosenNames, replacerFor, type StandIns, withoutHashes } from "./generated.ts";
import { liveView, manifestView, type Viewing } from "./views.ts";

export type BoundFlags = ApplyPolicy & { skipChecks?: boolean; createNamespace?: boolean };

/** What a plan is bound to besides its objects and steps. */
export type Binding = Pick<SavedPlan, "release" | "namespace" | "after" | "keyedBy"> &
  Pick<Viewing, "mask"> & {
    digest: Digester;
    flags: BoundFlags;
    judging?: Judging;
    /** The hooks that are recorded for `delete` and `rollback`. */
    hooks?: readonly KubeObject[];
    /** What the input's templates and charts made up in this run. */
    generated: StandIns;
    /** The removals that something still uses, so that the plan keeps them. */
    spared?: ReadonlySet<Key>;
  };

/** One object as it is saved, with what is needed to say how it differs from another plan's. */
export type BoundObject = {
  saved: SavedObject;
  key: Key;
  id: ObjectId;
  change?: Change;
  live?: KubeObject;
  digest: Digester;
  views: { manifest?: unknown; live?: unknown };
  /** Some of its manifest is bound by key alone. */
  isLoose: boolean;
};

export type Bound = { plan: SavedPlan; objects: BoundObject[] };

function flagsOf(flags: BoundFlags): string[] {
  const given = {
    "--adopt": flags.adopt,
    "--create-namespace": flags.createNamespace,
    "--force-conflicts": flags.forceConflicts,
    "--no-promote": flags.promote === false,
    "--no-prune": flags.prune === false,
    "--no-wait": flags.wait === false,
    "--prune-data": flags.pruneData,
    "--resume": flags.resume,
    "--skip-checks": flags.skipChecks,
    "--yes": flags.yes,
  };
  return Object.entries(given).flatMap(([name, isGiven]) => (isGiven ? name : []));
}

/** The stand-ins for names. On a first deploy, a Secret's name is not bound to a hash of its values either. */
function namesIn(changes: readonly Change[], { mask }: Binding): StandIns {
  const secrets = mask ? changes.filter(({ object, live }) => !live && isKind(object, "Secret")) : [];
  const names = secrets.map(({ object }) => object.metadata.name).filter((name) => withoutHashes(name) !== name);
  return new Map([...names.map((name) => [name, withoutHashes(name)] as const), ...chosenNames(changes)]);
}

type PlannedObject = { key: Key; id: ObjectId; action: Action; change?: Change; live?: KubeObject };

function objectsOf({ changes, removals }: Plan, spared: ReadonlySet<Key> | undefined): PlannedObject[] {
  return [
    ...Object.values(changes).map((change): PlannedObject => {
      const { key, object, action, live } = change;
      return { key, id: idOf(object), change, ...(isChanging(change) ? { action, live } : { action: "unchanged" }) };
    }),
    ...Object.values(removals)
      .filter(({ keep }) => !keep)
      .map(({ key, id, live }): PlannedObject =>
        spared?.has(key) ? { key, id, action: "kept" } : { key, id, action: "pruned", live },
      ),
  ];
}

type Replacers = { all: Viewing["replace"]; names: Viewing["replace"] };

function bindObject(
  { key, id, action, change, live }: PlannedObject,
  binding: Binding,
  replace: Replacers,
): BoundObject {
  const { mask } = binding;
  const identity = replace.all(key);
  const digest: Digester = (...values) => binding.digest(identity, ...values);
  const manifest = change && manifestView(change.object, { replace: replace.all, mask });
  const views = { manifest, live: live && liveView(live, binding) };
  const exact =
    change && (mask || binding.generated.size > 0) && manifestView(change.object, { replace: replace.names });
  // Copies of Secrets are not listed. That would tell whoever has the manifests which of their texts is a password.
  const listed = exact && manifestView(change.object, { replace: replace.all, mask: mask && ((text) => text) });
  const byKeyAlone = exact ? differingFields(listed, exact) : [];
  const isLoose = Boolean(exact) && differingFields(manifest, exact).length > 0;
  const replicas = at(live, "spec", "replicas");
  const saved: SavedObject = {
    object: `${id.kind}/${withoutHashes(replace.all(id.name))}`,
    ...(id.namespace && id.namespace !== binding.namespace && { namespace: id.namespace }),
    action,
    ...(change && isChanging(change) && rollsPods(change) && { rolls: true }),
    ...(byKeyAlone.length > 0 && { byKeyAlone }),
    id: digest("id"),
    ...(change && { manifest: isChanging(change) ? withFieldDigests(digest, manifest) : digest(manifest) }),
    ...(live && { live: withFieldDigests(digest, views.live) }),
    ...(replicas !== undefined && { count: digest("count", replicas) }),
  };
  return { saved, key, id, change, live, digest, views, isLoose };
}

/** Objects that share a `generateName` share an identity too, so they are numbered in the order of their contents. */
function withDistinctIds(objects: readonly BoundObject[]): BoundObject[] {
  const namesakes = groupBy(objects, ({ saved }) => saved.id);
  return objects.map((one) => {
    const order = (namesakes.get(one.saved.id) ?? []).toSorted((a, b) =>
      String(a.saved.manifest) < String(b.saved.manifest) ? -1 : 1,
    );
    return order.length > 1 ? { ...one, saved: { ...one.saved, id: one.digest("id", order.indexOf(one)) } } : one;
  });
}

/**
 * The steps that are bound. Which waits a plan has depends on the status of objects. A prune is always last, and its
 * objects are bound already.
 */
const BOUND_STEPS: readonly Step["type"][] = ["apply", "delete", "route", "observe", "hold"];

type PlacedStep = { place: number; type: Step["type"]; stage?: string; key?: Key; for?: number };

/**
 * Each bound step with its place in the order, once for each of its objects. Shares, sizes and baselines are left out.
 * They follow an autoscaler's count and the time, and the manifests that they come from are bound.
 */
function placedSteps({ steps, changes }: Plan): PlacedStep[] {
  const places = new Map<string, number>();
  const isWritten = (key: Key): boolean => !changes[key] || isChanging(changes[key]);
  return steps.flatMap((step) => {
    const { id, after, type, stage } = step;
    const before = Math.max(0, ...after.map((one) => places.get(one) ?? 0));
    const placed = { place: before + 1, type, stage, for: step.type === "observe" ? step.for : undefined };
    const each = ("keys" in step ? step.keys : []).filter(isWritten).map((key) => ({ ...placed, key }));
    // An apply that only takes over the fields of unchanged objects is no step.
    const parts = BOUND_STEPS.includes(type) ? [...(type === "apply" ? [] : [placed]), ...each] : [];
    places.set(id, parts.length > 0 ? before + 1 : before);
    return parts;
  });
}

function notesOn(objects: readonly BoundObject[], { mask, generated }: Binding): string[] {
  const first =
    "a first deploy has no salt yet, so the values of Secrets, and copies and checksums of them, are bound by their keys alone";
  return [
    ...(mask && objects.some(({ isLoose }) => isLoose) ? [first] : []),
    ...(generated.size > 0 ? ["values that are generated anew in each run are bound by their keys alone"] : []),
  ];
}

export function bindPlan(plan: Plan, binding: Binding): Bound {
  const { release, namespace, after, keyedBy, digest } = binding;
  const names = namesIn(Object.values(plan.changes), binding);
  const replace = { names: replacerFor(names), all: replacerFor(new Map([...binding.generated, ...names])) };
  const objects = withDistinctIds(objectsOf(plan, binding.spared).map((one) => bindObject(one, binding, replace)));
  const steps = placedSteps(plan).toSorted((a, b) => a.place - b.place || a.type.localeCompare(b.type));
  const hooks = (binding.hooks ?? []).map((hook) => manifestView(hook, { replace: replace.all, mask: binding.mask }));
  const content = {
    release,
    namespace,
    after,
    flags: flagsOf(binding.flags),
    notes: notesOn(objects, binding),
    steps: [...new Set(steps.map(({ place, type, stage }) => `${place}. ${type}${stage ? ` (${stage})` : ""}`))],
    objects: objects.map(({ saved }) => saved),
    keyedBy,
    digests: {
      cluster: digest("cluster"),
      steps: digest(
        "steps",
        steps.map((step) => toJson({ ...step, key: step.key && replace.all(step.key) })).toSorted(),
      ),
      recorded: digest("recorded", binding.judging ?? {}, ...hooks),
    },
  };
  return { plan: { ...content, checksum: checksumOf(content) }, objects };
}
