// A status as a Mermaid flowchart. Pods are counted on their revision, since a box for each would bury the rest.
import type { State } from "../../model/result.ts";
import type { StatusNode, StatusReport } from "../../model/status-report.ts";
import { groupBy } from "../../util/data.ts";
import { factsText, titleOf } from "./status.ts";
import { stateCounts } from "./words.ts";

const STROKES: Record<State, string> = {
  ready: "#2da44e",
  unverified: "#bf8700",
  waiting: "#0969da",
  failed: "#cf222e",
};

/** Escapes a label. Even inside quotes, Mermaid reads HTML, Markdown and its own entities. */
function escaped(text: string): string {
  return text.replaceAll(/[^\p{L}\p{N} ,./=→…()-]/gu, (character) => `#${character.codePointAt(0)};`);
}

export function mermaidLines({ tree, findings, unlisted }: StatusReport): string[] {
  const ids = new Map<string, string>();
  const found = groupBy(findings, ({ namespace, object }) => `${namespace}/${object}`);
  const boxes: { namespace?: string; line: string }[] = [];
  const arrows: string[] = [];

  function visit(node: StatusNode): string {
    const key = `${node.namespace}/${node.kind}/${node.name}`;
    const known = ids.get(key);
    if (known) return known;
    const id = `n${ids.size + 1}`;
    ids.set(key, id);
    const pods = node.kind === "Service" ? [] : node.children.filter(({ kind }) => kind === "Pod");
    const label = [
      titleOf(node),
      factsText(node, false),
      pods.length > 0 ? `pods ${stateCounts(pods)}` : "",
      ...(found.get(key) ?? []).map(({ severity, code }) => `${severity} ${code}`),
    ];
    const text = label.filter(Boolean).map(escaped).join("<br>");
    boxes.push({ namespace: node.namespace, line: `${id}["${text}"]:::${node.state}` });
    for (const child of node.children.filter((one) => !pods.includes(one))) arrows.push(`  ${id} --> ${visit(child)}`);
    return id;
  }
  for (const root of Object.values(tree).flat()) visit(root);

  return [
    "flowchart LR",
    ...(unlisted.length > 0 ? [`  %% May not be listed: ${unlisted.join(", ")}`] : []),
    ...[...groupBy(boxes, ({ namespace }) => namespace)].flatMap(([namespace = "cluster-wide", inside], index) => [
      `  subgraph s${index + 1}["${escaped(namespace)}"]`,
      ...inside.map(({ line }) => `    ${line}`),
      "  end",
    ]),
    ...arrows,
    ...Object.entries(STROKES).map(([state, colour]) => `  classDef ${state} stroke:${colour},stroke-width:2px`),
  ];
}
