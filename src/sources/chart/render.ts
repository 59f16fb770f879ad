// Renders a chart as `helm install` or `helm upgrade` would, against the release's cluster.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withRelay } from "../../kube/relay.ts";
import { nameOf } from "../../model/object.ts";
import { Refusal } from "../../model/problem.ts";
import { apiVersionOf, type ResourceType } from "../../model/resource-type.ts";
import { type SecretValue, secretValuesOf } from "../../model/secret-values.ts";
import { type Fields, itemsAt, textAt, uniqueBy } from "../../util/data.ts";
import type { Loading } from "../loading.ts";
import type { ChartSource, ChartTarget } from "../options.ts";
import type { Finished } from "../program.ts";
import { readOutput } from "../read.ts";
import { decodeText } from "../text.ts";
import { type Document, parseDocuments } from "../yaml.ts";
import { inCrdsFolder, objectIn, typesIn, withoutSuppliedCrds } from "./crds.ts";
import { helmProblem, unknownKindsIn } from "./errors.ts";
import { readValueFiles } from "./files.ts";
import { clusterFlagsFor, type HelmRun, runHelm } from "./helm.ts";
import { findChart, keptChart, sourceOfTemplate } from "./location.ts";
import { withPrelude } from "./prelude.ts";
import { atRevision, type Rendered } from "./revision.ts";
import { inChart, leavesOf, mergeValues, valuesText } from "./values.ts";

/** A chart that is ready to render. `hidden` has the texts that Helm's errors must not show. */
type Job = HelmRun & { argsFor: (revision: number) => Promise<string[]>; input: string; hidden: string[] };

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

/**
 * A function that renders until the chart has seen what it would under Helm. Helm installs `crds/` before it renders, and
 * refuses any kind that the cluster lacks. So the relay lists such kinds as well, and our own checks judge them later.
 */
async function rendererIn(
  target: ChartTarget,
  job: Job,
  flags: readonly string[],
  earlier: readonly Document[],
): Promise<(revision: number, isUpgrade: boolean) => Promise<string>> {
  const { signal, input, hidden } = job;
  const { types: served } = await target.cluster.discover({ signal });
  // Each path is read once, however often the chart is rendered.
  const replies = new Map<string, Promise<Fields>>();
  const getPath: ChartTarget["cluster"]["getPath"] = (path, options) => {
    const reply = replies.get(path) ?? target.cluster.getPath(path, options);
    replies.set(path, reply);
    return reply;
  };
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

  return async (revision, isUpgrade) => {
    const args = [...(await job.argsFor(revision)), ...flags, ...(isUpgrade ? ["--is-upgrade"] : [])];
    for (;;) {
      const finished = await withRelay({ getPath }, { served, coming, onReply, signal }, (server) =>
        runHelm(job, args, { input, server }),
      );
      if (!finished.succeeded && addTypes(unknownKindsIn(finished.stderr))) continue;
      const text = textOf(finished, job);
      const crds = text.includes("/crds/") ? inCrdsFolder(parseDocuments(text, job.chart).documents) : [];
      if (!addTypes(typesIn(crds))) return text;
    }
  };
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
  const { path, chart, version } = await (loading.context.keepsCharts
    ? keptChart(source, run, loading.context)
    : findChart(source, run));
  const argsFor = async (revision: number): Promise<string[]> => [
    "template",
    name,
    await withPrelude(path, values, revision, run.scratch),
    `--namespace=${namespace}`,
    "--include-crds",
    "--values=-",
  ];
  const hidden = leavesOf(values)
    .filter((leaf) => leaf !== null && typeof leaf !== "boolean")
    .map(String);
  const job = { ...run, argsFor, input: valuesText(values), hidden };
  const id = { name, chart, version };
  const { text, isUpgrade, revision, digest }: Rendered = target
    ? await atRevision(await rendererIn(target, job, flags, earlier), id, target, {
        namespace,
        images: loading.options.images,
      })
    : { text: textOf(await runHelm(job, await argsFor(1), job), job) };
  loading.charts.push({ ...id, ...(target && { revision, digest }) });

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
