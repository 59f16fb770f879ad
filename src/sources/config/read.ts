// Reads tiderun.yaml as options for the library's functions.
import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, sep } from "node:path";
import type { Judging } from "../../model/judging.ts";
import { Refusal } from "../../model/problem.ts";
import type { Path } from "../../util/shape.ts";
import type { ChartSource, InputOptions } from "../options.ts";
import { readText } from "../text.ts";
import { inherited } from "./environments.ts";
import { parseConfig } from "./parse.ts";
import type { EnvironmentSection, Section, Source } from "./shape.ts";

/** Options for `deploy`, `plan`, `rollback` and the rest. It has only the keys that the file sets. */
export type ConfigOptions = { release: string; namespace?: string; context?: string } & Judging &
  Pick<InputOptions, "files" | "recursive" | "kustomize" | "charts" | "images" | "overrides" | "configFile">;

/** An environment's options, the common ones included. `after` names the environments that come before it. */
export type Environment = ConfigOptions & { after: readonly string[] };

export type Config = ConfigOptions & { environments?: Readonly<Record<string, Environment>> };

const isUrl = (text: string): boolean => /^[a-z][a-z\d+.-]+:\/\//i.test(text);

function pathFrom(folder: string, path: string): string {
  return path === "-" || isUrl(path) || isAbsolute(path) ? path : join(folder, path);
}

/** `charts/redis` could be a path or `REPO/NAME`. As for Helm, it is a path if there is something there. */
function chartFrom(folder: string, chart: string): string {
  const path = pathFrom(folder, chart);
  const mayBeInRepository = /^\w[\w.-]*\/\w[\w.-]*$/.test(chart) && !chart.endsWith(".tgz");
  // Helm would take what is in the working folder for the chart. The missing path is reported instead.
  if (isUrl(chart) || (mayBeInRepository && !existsSync(path) && !existsSync(chart))) return chart;
  return isAbsolute(path) || path.startsWith(".") ? path : `.${sep}${path}`;
}

function inputOf(sources: readonly Source[], folder: string): InputOptions {
  const paths = (given: readonly string[]): string[] => given.map((path) => pathFrom(folder, path));
  const plain = sources.filter((source) => "files" in source);
  const lists = {
    files: paths(plain.flatMap(({ files }) => files)),
    recursive: paths(plain.flatMap(({ files, recursive }) => (recursive ? files : []))),
    kustomize: paths(sources.flatMap((source) => ("kustomize" in source ? source.kustomize : []))),
    charts: sources
      .filter((source) => "chart" in source)
      .map((source): ChartSource => ({
        ...source,
        chart: chartFrom(folder, source.chart),
        ...(source.values && { values: paths(source.values) }),
      })),
  };
  return Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0));
}

/** Rejects with an error whose `problems` have each mistake. `release` wins over the file's, which may then be absent. */
export function readConfig(path = "tiderun.yaml", given: { release?: string } = {}): Promise<Config> {
  return readConfigWith(path, (own) => given.release ?? own);
}

/** The same, where `releaseFor` gives a section's release from the one that the file has for it. */
export async function readConfigWith(path: string, releaseFor: (own?: string) => string | undefined): Promise<Config> {
  const { file, sourceOf } = await parseConfig(await readText(path), path);
  const located = <T extends Section>(section: T, place: Path): T => {
    const overrides = section.overrides?.map((one, index) => ({
      ...one,
      source: sourceOf([...place, "overrides", index]),
    }));
    return { ...section, ...(overrides && { overrides }) };
  };
  const optionsOf = ({ sources = [], after: _after, ...rest }: EnvironmentSection): ConfigOptions => {
    const release = releaseFor(rest.release);
    const hint = "Add the key release, or give its name to the command.";
    if (release === undefined)
      throw new Refusal({ code: "invalid-config", source: sourceOf([]), message: "The file names no release", hint });
    return { ...rest, ...inputOf(sources, dirname(path)), release, configFile: path };
  };

  const { environments, ...common } = located(file, []);
  if (!environments) return optionsOf(common);
  const each = Object.entries(environments).map(([name, own]): [string, Environment] => [
    name,
    { ...optionsOf(inherited(common, located(own, ["environments", name]))), after: own.after ?? [] },
  ]);
  return { ...optionsOf(common), environments: Object.fromEntries(each) };
}
