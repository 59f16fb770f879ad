// The flags for a Helm chart, and how they combine with the charts of tiderun.yaml.
import { resolve } from "node:path";
import { InvalidArgumentError, type Option } from "commander";
import { misuse } from "../model/problem.ts";
import type { ChartSource, InputOptions } from "../sources/options.ts";
import { flag, nonEmpty, repeated } from "./flag.ts";

type ChartFlags = { chart?: string; chartVersion?: string; values?: string[]; set?: string[]; setString?: string[] };

function once(text: string, earlier?: string): string {
  if (earlier !== undefined) throw new InvalidArgumentError("List several charts in tiderun.yaml.");
  return nonEmpty(text);
}

export function chartFlags(): Option[] {
  return [
    flag("--chart <chart>", "a Helm chart: a folder, an archive, oci://… or REPO/NAME").argParser(once),
    flag("--chart-version <version>", "the chart's version, or a range").argParser(nonEmpty),
    flag("--values <path>", "a file of values for the chart, or - for stdin; repeatable").argParser(repeated),
    flag("--set <name=value>", "set the chart's values, as in Helm; repeatable").argParser(repeated),
    flag("--set-string <name=value>", "the same, with every value as text; repeatable").argParser(repeated),
  ];
}

/**
 * The options with the chart's flags folded into `charts`. The flags add to the file's only chart, or to the one that
 * `--chart` names. Any other `--chart` replaces the file's charts, as `-f` replaces its files.
 */
export function withCharts<T extends InputOptions>(options: T & ChartFlags): T {
  const { chart, chartVersion, values, set, setString, charts = [] } = options;
  if ([chart, chartVersion, values, set, setString].every((one) => one === undefined)) return options;
  const named = charts.filter(
    (one) => chart === undefined || one.name === chart || resolve(one.chart) === resolve(chart),
  );
  if (named.length > 1)
    throw misuse("There are several charts that the values could be for", "Choose one with --chart, by its name.");
  const base = named[0] ?? (chart === undefined ? undefined : { chart });
  if (!base) throw misuse("--values, --set and --chart-version go with --chart", "Name the chart with --chart.");
  const own: ChartSource = {
    ...base,
    version: chartVersion ?? base.version,
    values: [...(base.values ?? []), ...(values ?? [])],
    assignments: set,
    stringAssignments: setString,
  };
  return { ...options, charts: named[0] ? charts.map((one) => (one === base ? own : one)) : [own] };
}
