// A status as text: the releases, then the tree, then the findings.
import { freezeText } from "../../model/freeze.ts";
import { canaryText } from "../../model/canary.ts";
import { nameOf } from "../../model/object.ts";
import type { State } from "../../model/result.ts";
import type { Finding, ReleaseStatus, StatusNode, StatusReport, StatusTree } from "../../model/status-report.ts";
import { groupBy } from "../../util/data.ts";
import { counted, cut, hanging, type Line, linesOf, listed, spaced, type Span, styled } from "./text.ts";
import { STATE_STYLE, stateCounts } from "./words.ts";

export type StatusView = { verbose: boolean; allNamespaces: boolean; environment?: string };

const MARKS: Record<State, string> = { ready: "✔", unverified: "?", waiting: "…", failed: "✖" };
const SECTIONS: readonly (readonly [keyof StatusTree, string])[] = [
  ["exposed", "Services"],
  ["jobs", "Jobs"],
  ["unexposed", "Not exposed"],
  ["others", "Other objects"],
];
const MAX_PODS = 4;
const MAX_FACTS = 3;
const MAX_DETAIL_LENGTH = 70;

export function titleOf({ kind, name, revision }: StatusNode): string {
  return revision === undefined ? `${kind}/${name}` : `revision ${revision}`;
}

/** Drops an image's registry and folders, and cuts its digest. They are long, and rarely tell two revisions apart. */
function shortImage(image: string): string {
  return image.replace(/^.*\//, "").replace(/(@sha256:.{8}).*/, "$1…");
}

export function factsText({ kind, facts }: StatusNode, verbose: boolean): string {
  if (verbose) return facts.join(", ");
  const areImages = !/^(Ingress|\w+Route|Service|CronJob|HorizontalPodAutoscaler)$/.test(kind);
  return listed(areImages ? facts.map(shortImage) : facts, MAX_FACTS);
}

function nodeSpans(node: StatusNode, verbose: boolean): Span[] {
  const style = STATE_STYLE[node.state];
  const isMinor = node.kind === "Pod" || node.revision !== undefined;
  const title = [styled(style, `${MARKS[node.state]} `), isMinor ? titleOf(node) : styled("bold", titleOf(node))];
  if (node.repeated) return [...title, styled("dim", "  shown above")];
  const facts = factsText(node, verbose);
  const detail = verbose ? node.detail : cut(linesOf(node.detail)[0] ?? "", MAX_DETAIL_LENGTH);
  return [...title, facts && `  ${facts}`, styled(node.state === "ready" ? "dim" : style, detail && `  ${detail}`)];
}

/** Draws a node's children. Of many pods, those that are not ready are shown first, and the rest are counted. */
function childLines(children: readonly StatusNode[], indent: string, verbose: boolean): Line[] {
  const pods = children.filter(({ kind }) => kind === "Pod");
  const troubledFirst = pods.toSorted((a, b) => Number(a.state === "ready") - Number(b.state === "ready"));
  const hidden = new Set(verbose || pods.length <= MAX_PODS + 1 ? [] : troubledFirst.slice(MAX_PODS));
  const shown = children.filter((child) => !hidden.has(child));
  const lines = shown.flatMap((child, index): Line[] => {
    const isLast = index === shown.length - 1 && hidden.size === 0;
    return [
      [styled("dim", indent + (isLast ? "└─ " : "├─ ")), ...nodeSpans(child, verbose)],
      ...childLines(child.children, indent + (isLast ? "   " : "│  "), verbose),
    ];
  });
  const rest = `${indent}└─ ${hidden.size} more pods: ${stateCounts([...hidden])}`;
  return hidden.size > 0 ? [...lines, [styled("dim", rest)]] : lines;
}

function releaseLines(
  { name, latest, held, canaries = [], freeze, paused, lock }: ReleaseStatus,
  { verbose, environment }: StatusView,
): Line[] {
  const release = environment ? `${name} --env ${environment}` : name;
  const { rollback } = latest ?? {};
  const aftermath =
    rollback &&
    (rollback.outcome === "succeeded"
      ? `, rolled back to ${rollback.toRevision}`
      : `, and the rollback to ${rollback.toRevision} ended as ${rollback.outcome}`);
  const record = latest && `  revision ${latest.revision} ${latest.outcome}${aftermath ?? ""}`;
  const notes = [
    ...canaries.map((canary) => `${nameOf(canary.object)} is a canary at ${canaryText(canary)}`),
    held &&
      `${canaries.length > 0 ? "held" : "held before its switch"}: end it with tiderun promote ${release}, or tiderun abort ${release}`,
    freeze && `frozen ${freezeText(freeze)}`,
    paused.length > 0 && `paused: ${listed(paused, verbose ? Infinity : MAX_FACTS)}`,
    lock && `locked by ${lock.holder}${lock.stale ? ", which has stopped renewing: the next command takes over" : ""}`,
  ];
  return [
    [
      styled("bold", `Release ${name}`),
      record ?? "",
      styled("dim", latest ? `  ${latest.time.replace(/\.\d+Z$/, "Z")}` : ""),
    ],
    ...notes.flatMap((note) => (note ? [[styled("yellow", `  ${note}`)]] : [])),
  ];
}

export function findingLines(
  { severity, object, namespace, code, message, hint }: Finding,
  withNamespace: boolean,
): Line[] {
  return [
    [
      styled(severity === "error" ? "red" : "yellow", `${severity} `),
      styled("bold", object),
      withNamespace && namespace ? ` in ${namespace}` : "",
      styled("dim", ` [${code}]`),
    ],
    ...hanging("  ", message),
    ...hanging(styled("cyan", "  Fix: "), hint),
  ];
}

function closingLines({ findings, unlisted, tree }: StatusReport): Line[] {
  const roots = Object.values(tree).flat();
  const errors = findings.filter(({ severity }) => severity === "error").length;
  const warnings = findings.length - errors;
  const counts = [errors && counted(errors, "error"), warnings && counted(warnings, "warning")].filter(Boolean);
  const isWaiting = (node: StatusNode): boolean => node.state === "waiting" || node.children.some(isWaiting);
  let closing = styled("green", "✔ No findings.");
  if (findings.length > 0) closing = styled(errors ? "red" : "yellow", `${errors ? "✖" : "!"} ${counts.join(", ")}.`);
  else if (roots.length === 0) closing = "There are no workloads or Services here.";
  else if (roots.some(isWaiting)) closing = styled("cyan", "… No findings, but not everything is ready yet.");
  const blind = `Not checked, since this account may not list them: ${unlisted.join(", ")}.`;
  return unlisted.length > 0 ? [[styled("yellow", blind)], [closing]] : [[closing]];
}

/** The lines of the tree and of the findings. They are separate so that a short screen can cut the tree. */
function statusParts(report: StatusReport, view: StatusView): [Line[], Line[]] {
  const { verbose, allNamespaces } = view;
  const releases = groupBy(report.releases, ({ namespace }): string | undefined => namespace);
  const sections = SECTIONS.map(([key, title]) => ({
    title,
    nodes: groupBy(report.tree[key], ({ namespace }) => namespace),
  }));
  const namespaces = [...new Set([...releases.keys(), ...sections.flatMap(({ nodes }) => [...nodes.keys()])])];
  const areSeveral = allNamespaces || namespaces.length > 1;
  const blocks = namespaces
    .toSorted((a = "", b = "") => a.localeCompare(b))
    .flatMap((namespace): Line[][] => [
      areSeveral ? [[styled("cyan", namespace ? `── Namespace ${namespace}` : "── Cluster-wide")]] : [],
      (releases.get(namespace) ?? []).flatMap((release) => releaseLines(release, view)),
      ...sections.map(({ title, nodes }): Line[] => {
        const lines = (nodes.get(namespace) ?? []).flatMap((node) => [
          nodeSpans(node, verbose),
          ...childLines(node.children, "", verbose),
        ]);
        return lines.length > 0 ? [`${title}:`, ...lines] : [];
      }),
    ]);
  const findings = report.findings.map((finding) => findingLines(finding, areSeveral));
  return [spaced(blocks), spaced([...findings, closingLines(report)])];
}

export function statusLines(report: StatusReport, view: StatusView): Line[] {
  return spaced(statusParts(report, view));
}

/** Fits a status into `height` lines. The findings get their room first. */
export function statusFrame(report: StatusReport, view: StatusView, height: number): Line[] {
  const [tree, findings] = statusParts(report, view);
  const fitted = (lines: Line[], room: number, kept: number): Line[] => {
    if (lines.length <= room) return lines;
    const head = lines.slice(0, Math.max(0, room - kept - 1));
    const gap = [styled("dim", `… ${lines.length - head.length - kept} more lines`)];
    return [...head, gap, ...lines.slice(lines.length - kept)];
  };
  const bottom = fitted(findings, Math.max(height - tree.length - 1, Math.ceil(height / 2)), 1);
  return spaced([fitted(tree, height - bottom.length - 1, 0), bottom]);
}
