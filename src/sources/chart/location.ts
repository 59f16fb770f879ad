// Finds a chart, and the files that its templates came from.
import { existsSync, readdirSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { misuse, Refusal } from "../../model/problem.ts";
import { textAt } from "../../util/data.ts";
import { isFolder } from "../folder.ts";
import type { ChartSource, LoadContext } from "../options.ts";
import { once } from "../snapshot.ts";
import { parseDocuments } from "../yaml.ts";
import { helmProblem } from "./errors.ts";
import { type HelmRun, runHelm } from "./helm.ts";

/** A chart on this machine. `path` is absolute, so that Helm cannot take it for a flag or a repository. */
export type FoundChart = { path: string; chart: string; version: string };

const IS_REMOTE = /^(\w+:\/\/|\w[\w.-]*\/\w[\w.-]*$)/;

async function outputOf(run: HelmRun, args: readonly string[]): Promise<string> {
  const { succeeded, stdout, stderr } = await runHelm(run, args);
  if (succeeded) return stdout.toString();
  throw new Refusal({ ...helmProblem(stderr, run), code: "unreadable-input" });
}

/** A remote chart is pulled once, so that every rendering has the same version. */
async function pathOf({ chart, version }: ChartSource, run: HelmRun): Promise<string> {
  if (chart === "") throw misuse("A chart's name is empty");
  if (existsSync(chart)) return resolve(chart);
  if (!IS_REMOTE.test(chart)) {
    const hint = "A chart is a folder, an archive, oci://… or REPO/NAME.";
    throw new Refusal({ code: "unreadable-input", source: chart, message: "There is no such file or folder", hint });
  }
  if (/^\w+:\/\/[^/]*@/.test(chart))
    throw misuse("A chart's URL may not hold credentials", "Give them to `helm repo add` or `helm registry login`.");
  const folder = join(run.scratch, "pulled");
  await mkdir(folder);
  await outputOf(run, ["pull", chart, `--destination=${folder}`, ...(version ? [`--version=${version}`] : [])]);
  return join(folder, (await readdir(folder))[0] ?? "");
}

export async function findChart(source: ChartSource, run: HelmRun): Promise<FoundChart> {
  const path = await pathOf(source, run);
  const [metadata] = parseDocuments(await outputOf(run, ["show", "chart", path]), source.chart).documents;
  const [chart = "", version = ""] = ["name", "version"].map((field) => textAt(metadata?.value, field));
  // Helm would ignore the version of a local chart.
  const wanted = /^v?(\d+\.\d+\.\d+(?:-[\w.-]+)?)(?:\+[\w.-]+)?$/.exec(source.version ?? "")?.[1];
  if (wanted && wanted !== version.replaceAll(/^v|\+.*/g, "")) {
    const message = `The chart's version is ${version}, not ${source.version}`;
    throw new Refusal({ code: "usage", source: source.chart, message, hint: "Update the chart, or drop the version." });
  }
  return { path, chart, version };
}

/** The chart as it was when it was first asked for. It is kept as an archive in memory, so a kill leaves no copy behind. */
export async function keptChart(source: ChartSource, run: HelmRun, context: LoadContext): Promise<FoundChart> {
  const { archive, ...found } = await once(context, ["chart", source.chart, source.version], async () => {
    const own = await findChart(source, run);
    if (!(await isFolder(own.path))) return { ...own, archive: await readFile(own.path) };
    const folder = join(run.scratch, "packed");
    await outputOf(run, ["package", own.path, `--destination=${folder}`]);
    return { ...own, archive: await readFile(join(folder, (await readdir(folder))[0] ?? "")) };
  });
  const path = join(run.scratch, "kept.tgz");
  await writeFile(path, archive);
  return { ...found, path };
}

/**
 * The file that a path of Helm's, such as `shop/templates/web.yaml`, stands for. Helm starts it with the chart's name,
 * whatever the folder is called. A template in an archive is given as the archive, with its path in brackets.
 */
export function sourceOfTemplate(chart: string, template: string): string {
  const names = template.split("/").slice(1);
  const file = join(chart, ...names);
  if (existsSync(file)) return file;
  const [folder, subchart] = names;
  const subcharts = folder === "charts" && existsSync(join(chart, folder)) ? readdirSync(join(chart, folder)) : [];
  const archive = subcharts.find((name) => name.replace(/-v?\d+\.\d+\.\d+.*\.tgz$/, "") === subchart);
  if (archive) return `${join(chart, "charts", archive)} (${names.slice(1).join("/")})`;
  // A subchart with an alias is known only to Chart.yaml.
  return `${subcharts.length > 0 ? join(chart, "Chart.yaml") : chart} (${template})`;
}
