// Builds the status report from a snapshot. It does no I/O.
import { hasHealthRule, settingsUnder } from "../../health/assess.ts";
import { findingsOf, type Relations } from "../../health/findings/examine.ts";
import { indexSnapshot, runsPods, type SnapshotIndex } from "../../health/findings/snapshot-index.ts";
import { releaseMarkOf } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { secretNamesOf, withoutOutputOf } from "../../model/pod-output.ts";
import { referencesOf } from "../../model/pod-template.ts";
import { encryptedOnly, type Redactor } from "../../model/redact.ts";
import { type SecretValue, secretValuesOf } from "../../model/secret-values.ts";
import type { Finding, StatusNode, StatusReport } from "../../model/status-report.ts";
import { scaleTargetOf } from "../../plan/autoscalers.ts";
import { overlappingPairs } from "../../plan/selector-overlap.ts";
import { mayCreatePods } from "../../plan/stages.ts";
import { uniqueBy } from "../../util/data.ts";
import { excusedByRollback, recordFindings } from "./record-findings.ts";
import { markFor, releasesOf } from "./releases.ts";
import { isInScope, type StatusScope, type StatusSnapshot } from "./snapshot.ts";
import { treeOf } from "./tree.ts";

function relationsIn({ objects, podOwners }: SnapshotIndex): Relations {
  const withOperators = new Set(objects.filter(mayCreatePods).flatMap((object) => releaseMarkOf(object) ?? []));
  return {
    overlaps: overlappingPairs(podOwners),
    scaleTargetOf,
    podsMayAppearFor: (service) => withOperators.has(releaseMarkOf(service) ?? ""),
  };
}

/**
 * The Secret values to mask. A termination message, a probe's output and an operator's conditions may all quote one.
 */
function secretValuesIn({ records }: StatusSnapshot, snapshot: SnapshotIndex): (SecretValue | string)[] {
  const read = snapshot.objects.flatMap((object) =>
    referencesOf(object).flatMap(({ kind, name, pull }) =>
      kind === "Secret" && !pull
        ? (snapshot.find({ group: "", kind, namespace: object.metadata.namespace, name }) ?? [])
        : [],
    ),
  );
  const deployed = snapshot.objects.filter((object) => releaseMarkOf(object));
  return [
    ...[...new Set([...read, ...deployed])].flatMap(secretValuesOf),
    ...records.flatMap(({ head }) => Object.values(head?.generated ?? {})),
  ];
}

/** `members` are the objects in the scope, and `found` has the findings of those among them that a status shows. */
export type Examined = { snapshot: SnapshotIndex; members: KubeObject[]; found: Map<KubeObject, Finding[]> };

export function examine(live: StatusSnapshot, scope: StatusScope): Examined {
  const hasUnknownSecrets = (pod: KubeObject): boolean =>
    !live.isListed("Secret", pod.metadata.namespace) && secretNamesOf(pod).length > 0;
  const snapshot = indexSnapshot({ ...live, objects: withoutOutputOf(live.objects, hasUnknownSecrets) });
  const relations = relationsIn(snapshot);
  const members = snapshot.objects.filter((object) => isInScope(scope, object));
  const podOwners = new Set(snapshot.podOwners);
  const shown = members.filter((object) =>
    runsPods(object) ? podOwners.has(object) : hasHealthRule(object, settingsUnder(live.rulesOf?.(object), object)),
  );
  const records = new Map(live.records.map((record) => [markFor(record.id), record]));
  const findingsFor = (object: KubeObject): Finding[] =>
    excusedByRollback(findingsOf(object, snapshot, relations), object, records.get(releaseMarkOf(object) ?? ""));
  return { snapshot, members, found: new Map(shown.map((object) => [object, findingsFor(object)])) };
}

export function reportOf(live: StatusSnapshot, scope: StatusScope, redactor: Redactor): StatusReport {
  const { snapshot, members, found } = examine(live, scope);
  const tree = treeOf(
    [...found.keys()],
    snapshot,
    (object) => found.get(object)?.some(({ severity }) => severity === "error") ?? false,
  );
  // An overlap is listed once. Both workloads report it, so that a release hears of it whichever is its own.
  const findings = uniqueBy(
    [...[...found.values()].flat(), ...live.records.flatMap((record) => recordFindings(record, snapshot))],
    (finding) => (finding.code === "overlapping-selectors" ? `${finding.namespace} ${finding.message}` : finding),
  );

  // Facts come from specs, so only encrypted values are masked in them. A Secret may well hold an image's name.
  const factMask = encryptedOnly(redactor).text;
  redactor.learn(secretValuesIn(live, snapshot));
  const mask = redactor.text;
  const masked = (nodes: readonly StatusNode[]): StatusNode[] =>
    nodes.map((node) => ({
      ...node,
      detail: mask(node.detail),
      facts: node.facts.map(factMask),
      children: masked(node.children),
    }));
  return {
    releases: releasesOf(live.records, members, snapshot).map((one) => ({ ...one, images: one.images?.map(factMask) })),
    tree: {
      exposed: masked(tree.exposed),
      jobs: masked(tree.jobs),
      unexposed: masked(tree.unexposed),
      others: masked(tree.others),
    },
    findings: findings
      .toSorted((a, b) => a.severity.localeCompare(b.severity))
      .map((finding) => ({ ...finding, message: mask(finding.message), hint: mask(finding.hint) })),
    unlisted: live.unlisted,
  };
}
