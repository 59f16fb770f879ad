// Renders a chart as `helm install` or `helm upgrade` would, against the release's cluster.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withRelay } from "../../kube/relay.ts";
import { CRD, isKind } from "../../model/kinds.ts";
import { idOf, nameOf } from "../../model/object.ts";
import { Refusal } from "../../model/problem.ts";
import { apiVersionOf, type ResourceType } from "../../model/resource-type.ts";
import type { ChartVersion } from "../../model/result.ts";
import { type SecretValue, secretValuesOf } from "../../model/secret-values.ts";
import { type Fields, itemsAt, textAt, uniqueBy } from "../../util/data.ts";
import type { ChartSource, ChartTarget } from "../options.ts";
import type { Finished } from "../program.ts";
import { type Loading, readOutput } from "../read.ts";
import { decodeText } from "../text.ts";
import { type Document, parseDocuments } from "../yaml.ts";
import { inCrdsFolder, objectIn, typesIn, withoutSuppliedCrds } from "./crds.ts";
import { helmProblem, unknownKindsIn } from "./errors.ts";
import { readValueFiles } from "./files.ts";
import { clusterFlagsFor, type HelmRun, runHelm } from "./helm.ts";
import { withIntegers } from "./integers.ts";
import { findChart, sourceOfTemplate } from "./location.ts";
import { inChart, leavesOf, mergeValues, valuesText } from "./values.ts";

/** A chart that is ready to render. `hidden` has the texts that Helm's errors must not show. */
type Job = HelmRun & { version: ChartVersion; args: string[]; input: string; hidden: string[] };

type Rendered = { text: string; isUpgrade?: boolean };

function textOf({ succeeded, stdout, stderr }: Finished, { chart, hidden }: Job): string {
  if (succeeded) return decodeText(stdout, chart);
  throw new Refusal(helmProblem(stderr, { chart, values: hidden, sourceOf: (path) => sourceOfTemplate(chart, path) }));
}

function secretValuesIn(reply: Fields): SecretValue[] {
  const secrets = reply.kind === "SecretList" ? itemsAt(reply, "items") : reply.kind === "Secret" ? [reply] : [];
  return secrets.flatMap(({ data, metadata }) =>
    secretValuesOf({ apiVersion: "v1", kind: "Secret", metadata: { name: textAt(metadata, "name") ?? "" }, data }),
  );
}

/** Whether the release runs some of these objects already, as it does when they used to come through a pipe. */
async function isRunning(documents: readonly Document[], target: ChartTarget, namespace?: string): Promise<boolean> {
  const objects = documents.flatMap((document) => objectIn(document) ?? []).filter((object) => !isKind(object, CRD));
  const entries = await Promise.all(objects.map((object) => target.entryOf({ namespace, ...idOf(object) })));
  return entries.some((entry) => entry?.good !== undefined);
}

/**
 * Renders until the chart has seen what it would under Helm. Helm installs `crds/` before it renders, and refuses any
 * kind that the cluster lacks. So the relay lists such kinds as well, and our own checks judge them later.
 */
async function renderIn(
  target: ChartTarget,
  job: Job,
  flags: readonly string[],
  earlier: readonly Document[],
  namespace?: string,
): Promise<Rendered> {
  const { cluster } = target;
  const { signal, input, hidden } = job;
  const [{ types: served }, hasRun] = await Promise.all([cluster.discover({ signal }), target.hasRun(job.version)]);
  const keyOfType = (type: ResourceType): string => `${apiVersionOf(type)}/${type.kind}`;
  const known = new Set(served.map(keyOfType));
  const coming: ResourceType[] = [];
  const addTypes = (types: readonly ResourceType[]): boolean => {
    const added = uniqueBy(types, keyOfType).filter((type) => !known.has(keyOfType(type)));
    for (const type of added) known.add(keyOfType(type));
    coming.push(...added);
    return added.length > 0;
  };
  addTypes(typesIn(earlier));
  const onReply = (reply: Fields): void => {
    // A chart may copy what it looks up into any object, or into an error.
    const values = secretValuesIn(reply);
    target.redactor.learn(values);
    for (const { value } of values) hidden.push(value);
  };

  for (let isUpgrade = hasRun; ;) {
    const args = [...job.args, ...flags, ...(isUpgrade ? ["--is-upgrade"] : [])];
    const finished = await withRelay(cluster, { served, coming, onReply, signal }, (server) =>
      runHelm(job, args, { input, server }),
    );
    if (!finished.succeeded && addTypes(unknownKindsIn(finished.stderr))) continue;
    const text = textOf(finished, job);
    if (isUpgrade && !text.includes("/crds/")) return { text, isUpgrade };
    const { documents } = parseDocuments(text, job.chart);
    const hasNewTypes = addTypes(typesIn(inCrdsFolder(documents)));
    if (!isUpgrade && (await isRunning(documents, target, namespace))) isUpgrade = true;
    else if (!hasNewTypes) return { text, isUpgrade };
  }
}

async function render(
  source: ChartSource,
  values: Fields,
  run: HelmRun,
  loading: Loading,
  earlier: readonly Document[],
): Promise<Document[]> {
  const { releaseName = "release-name", namespace = "default", target, signal } = loading.context;
  const { name = releaseName } = source;
  const flags = target ? await clusterFlagsFor(run) : [];
  const { path, chart, version } = await findChart(source, run);
  const args = [
    "template",
    name,
    await withIntegers(path, values, run.scratch),
    `--namespace=${namespace}`,
    "--include-crds",
    "--values=-",
  ];
  const hidden = leavesOf(values)
    .filter((leaf) => leaf !== null && typeof leaf !== "boolean")
    .map(String);
  const job = { ...run, version: { name, chart, version }, args, input: valuesText(values), hidden };
  const { text, isUpgrade }: Rendered = target
    ? await renderIn(target, job, flags, earlier, namespace)
    : { text: textOf(await runHelm(job, args, job), job) };
  loading.charts.push(job.version);

  const documents = await readOutput(text, `${source.chart} (rendered)`, loading);
  let file = "";
  return (await withoutSuppliedCrds(documents, earlier, target, signal)).map(({ value, template }) => ({
    value,
    source: sourceOfTemplate(source.chart, (file = template ?? file)),
    origin: { built: true, chart, isUpgrade },
  }));
}

/** A chart's documents. `earlier` are those of the release's other sources, whose CRDs the chart can count on. */
export async function readChart(
  source: ChartSource,
  loading: Loading,
  earlier: readonly Document[],
): Promise<Document[]> {
  const { report, context, encrypted } = loading;
  if (source.name?.startsWith("-"))
    throw new Refusal({ code: "usage", source: source.chart, message: "A chart's release name may not start with -" });
  const [problemsBefore, encryptedBefore] = [report.problems.length, encrypted.length];
  const files = await readValueFiles(source.values ?? [], loading);
  if (report.problems.length > problemsBefore) return [];
  const values = mergeValues(files, source);
  const scratch = await mkdtemp(join(tmpdir(), "tiderun-chart-"));
  try {
    const documents = await render(
      source,
      values,
      { chart: source.chart, scratch, signal: context.signal },
      loading,
      earlier,
    );
    const objects = documents.flatMap((document) => objectIn(document) ?? []).map(nameOf);
    encrypted.push(...inChart(encrypted.splice(encryptedBefore), objects));
    return documents;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
