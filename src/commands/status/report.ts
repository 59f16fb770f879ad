// Builds the status report from a snapshot. It does no I/O.
import { hasHealthRule } from "../../health/assess.ts";
import { findingsOf, type Relations } from "../../health/findings/examine.ts";
import { runsPods, type Scene, sceneOf } from "../../health/findings/scene.ts";
import { referencesOf } from "../../model/pod-template.ts";
import { type Redactor, secretValuesOf } from "../../model/redact.ts";
import type { StatusNode, StatusReport } from "../../model/status-report.ts";
import { scaleTargetOf } from "../../plan/autoscalers.ts";
import { overlappingPairs } from "../../plan/selector-overlap.ts";
import { mayCreatePods } from "../../plan/stages.ts";
import { uniqueBy } from "../../util/data.ts";
import { markFor, recordFindings, releaseMarkOf, releasesOf } from "./releases.ts";
import type { Scope, Survey } from "./survey.ts";
import { treeOf } from "./tree.ts";

function relationsIn({ objects, runners }: Scene): Relations {
  const withOperators = new Set(objects.filter(mayCreatePods).flatMap((object) => releaseMarkOf(object) ?? []));
  return {
    overlaps: overlappingPairs(runners),
    scaleTargetOf,
    podsMayAppearFor: (service) => withOperators.has(releaseMarkOf(service) ?? ""),
  };
}

/**
 * The Secret values to mask. A termination message, a probe's output and an operator's conditions may all quote one.
 */
function secretValuesIn({ records }: Survey, scene: Scene): string[] {
  const read = scene.objects.flatMap((object) =>
    referencesOf(object).flatMap(({ kind, name, pull }) =>
      kind === "Secret" && !pull
        ? (scene.find({ group: "", kind, namespace: object.metadata.namespace, name }) ?? [])
        : [],
    ),
  );
  const deployed = scene.objects.filter((object) => releaseMarkOf(object));
  return [
    ...[...new Set([...read, ...deployed])].flatMap(secretValuesOf),
    ...records.flatMap(({ head }) => Object.values(head?.generated ?? {})),
  ];
}

export function reportOf(survey: Survey, { namespace = "", release }: Scope, redactor: Redactor): StatusReport {
  const scene = sceneOf(survey);
  const relations = relationsIn(scene);
  const members = scene.objects.filter(
    (object) => release === undefined || releaseMarkOf(object) === markFor({ namespace, name: release }),
  );
  const runners = new Set(scene.runners);
  const shown = members.filter((object) => (runsPods(object) ? runners.has(object) : hasHealthRule(object)));
  const found = new Map(shown.map((object) => [object, findingsOf(object, scene, relations)]));
  const tree = treeOf(
    shown,
    scene,
    (object) => found.get(object)?.some(({ severity }) => severity === "error") ?? false,
  );
  // An overlap is listed once. Both workloads report it, so that a release hears of it whichever is its own.
  const findings = uniqueBy(
    [...[...found.values()].flat(), ...survey.records.flatMap((record) => recordFindings(record, scene))],
    (finding) => (finding.code === "overlapping-selectors" ? `${finding.namespace} ${finding.message}` : finding),
  );

  redactor.learn(secretValuesIn(survey, scene));
  const mask = redactor.text;
  const masked = (nodes: readonly StatusNode[]): StatusNode[] =>
    nodes.map((node) => ({ ...node, detail: mask(node.detail), children: masked(node.children) }));
  return {
    releases: releasesOf(survey.records, members, scene),
    tree: {
      exposed: masked(tree.exposed),
      jobs: masked(tree.jobs),
      unexposed: masked(tree.unexposed),
      others: masked(tree.others),
    },
    findings: findings
      .toSorted((a, b) => a.severity.localeCompare(b.severity))
      .map((finding) => ({ ...finding, message: mask(finding.message), hint: mask(finding.hint) })),
    unlisted: survey.unlisted,
  };
}
