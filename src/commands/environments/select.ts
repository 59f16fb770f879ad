// Chooses a command's environments, and refuses a choice that could send it to the wrong place.
import { misuse, type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import { type Order, orderAmong } from "../../plan/waves.ts";
import type { Config, ConfigOptions } from "../../sources/config/read.ts";
import { uniqueBy } from "../../util/data.ts";
import { nearestWord } from "../../util/nearest.ts";
import type { ClusterOptions } from "../options.ts";

type Given = ClusterOptions & Partial<ConfigOptions>;

export type EnvironmentOptions = ClusterOptions & ConfigOptions & { environment: string };

/** `places` has each environment's options, with the given ones over them. */
export type Selection = { order: Order; places: EnvironmentOptions[] };

function withGiven(own: ConfigOptions, given: Given): ClusterOptions & ConfigOptions {
  const set = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  // The file's `recursive` belongs to the sources that given files replace.
  const kept = given.files ? { ...own, recursive: undefined } : own;
  return { ...kept, ...set, ...(own.images && { images: { ...own.images, ...given.images } }) };
}

function refuseUnknown(named: readonly string[], known: readonly string[], source?: string): void {
  const unknown = named.filter((name) => !known.includes(name));
  refuseIfAny(
    unknown.map((name) => {
      const nearest = nearestWord(name, known);
      const hint =
        nearest && !name.includes(",")
          ? `Did you mean ${nearest}?`
          : `Give --env once for each of these that you mean: ${known.join(", ")}.`;
      return { code: "usage", source, message: `there is no environment ${name}`, hint };
    }),
  );
}

/** With one environment a flag wins over the file, as ever. With several, it would send them all to one place. */
function refuseOnePlace(own: readonly ConfigOptions[], given: Given): void {
  if (own.length < 2) return;
  const hint = "Leave the flag out, or name one environment with --env.";
  const contexts = own.flatMap(({ context }) => context ?? []);
  const flag = (["server", "cluster", "context"] as const).find((key) => given[key] !== undefined);
  if (flag && contexts.some((context) => flag !== "context" || context !== given.context))
    throw misuse(`--${flag} would replace the context of every environment`, hint);
  if (given.namespace !== undefined && uniqueBy(own, ({ namespace }) => namespace).length > 1)
    throw misuse("-n would replace the namespace of every environment, and they differ", hint);
}

export function samePlaceProblem(one: string, other: string): Problem {
  return {
    code: "same-place",
    message: `the environments ${one} and ${other} have the same cluster, namespace and release`,
    hint: "Each would overwrite the other. Give them different contexts, namespaces or releases.",
  };
}

/** `named` defaults to all. A command that `writes` never falls back on the current context. */
export function selectEnvironments(
  { environments, configFile: source }: Config,
  named: readonly string[] | undefined,
  given: Given,
  writes: boolean,
): Selection {
  const all = Object.entries(environments ?? {});
  if (all.length === 0)
    throw new Refusal({
      code: "usage",
      source,
      message: "there are no environments",
      hint: "Add the key environments, or leave out --env and --all-envs.",
    });
  if (named?.length === 0) throw misuse("the list of environments is empty");
  const known = all.map(([name]) => name);
  refuseUnknown(named ?? [], known, source);
  const chosen = all.filter(([name]) => named?.includes(name) ?? true);
  refuseOnePlace(
    chosen.map(([, own]) => own),
    given,
  );

  const places = chosen.map(([environment, { after: _after, ...own }]) => ({ ...withGiven(own, given), environment }));
  const homeless = places.filter(({ context, server }) => writes && context === undefined && server === undefined);
  refuseIfAny(
    homeless.map(({ environment }) => ({
      code: "usage",
      source,
      message: `the environment ${environment} has no context, and the current one is never used in its place`,
      hint: "Give it a context in the file, or give --context or --server.",
    })),
  );

  // One that is not named counts too, since a deploy to its twin would overwrite it all the same.
  const others = all.flatMap(([environment, own]) =>
    writes && own.context && !chosen.some(([name]) => name === environment) ? [{ ...own, environment }] : [],
  );
  const keyOf = ({ context, server, cluster, namespace, release }: EnvironmentOptions): string =>
    JSON.stringify([server ?? cluster ?? context, namespace, release]);
  for (const place of places) {
    const twin = [...places, ...others].find((other) => other !== place && keyOf(other) === keyOf(place));
    if (twin) throw new Refusal({ ...samePlaceProblem(place.environment, twin.environment), source });
  }
  const after = new Map(all.map(([name, own]) => [name, own.after]));
  return {
    order: orderAmong(
      after,
      places.map(({ environment }) => environment),
    ),
    places,
  };
}
