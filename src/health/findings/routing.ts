// Whether a Service's traffic has somewhere to go.
import { settingsOf } from "../../model/annotations.ts";
import { isKind, type Service } from "../../model/kinds.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { podLabelsOf } from "../../model/pod-template.ts";
import { type Selector, selectorOf } from "../../model/selector.ts";
import { undeclaredPorts } from "../backends.ts";
import { isLeaving } from "../pod.ts";
import { hasReadyEndpoint } from "../service-selection.ts";
import { routingOf } from "../service.ts";
import type { Diagnosis, SnapshotIndex } from "./snapshot-index.ts";

const SELECTABLE = ["Pod", "Deployment", "StatefulSet", "DaemonSet"];

/** From 0 to 1: the share of neighbouring letters that two texts have in common. */
function similarity(a: string, b: string): number {
  const pairsIn = (text: string): Set<string> =>
    new Set(Array.from({ length: text.length + 1 }, (_, index) => `^${text.toLowerCase()}$`.slice(index, index + 2)));
  const [ours, theirs] = [pairsIn(a), pairsIn(b)];
  return (2 * [...ours].filter((pair) => theirs.has(pair)).length) / (ours.size + theirs.size);
}

/** For each label in the selector, the most similar one on the owner's pods. */
function closestLabels(selector: Selector, podOwner: KubeObject): { label: string; score: number }[] {
  const labels = Object.entries(podLabelsOf(podOwner));
  return selector.flatMap(({ key, values: [wanted = ""] }) =>
    labels
      .map(([name, value]) => ({
        label: `${name}=${String(value)}`,
        score: similarity(key, name) + 2 * similarity(wanted, String(value)),
      }))
      .toSorted((a, b) => b.score - a.score)
      .slice(0, 1),
  );
}

function nearestHint(service: Service, snapshot: SnapshotIndex): string | undefined {
  const selector = selectorOf(service) ?? [];
  const [nearest] = snapshot.podOwners
    .filter(({ metadata }) => metadata.namespace === service.metadata.namespace)
    .map((podOwner) => {
      const closest = closestLabels(selector, podOwner);
      const score = closest.reduce((sum, one) => sum + one.score, 0);
      return { podOwner, score, labels: [...new Set(closest.map(({ label }) => label))].join() };
    })
    .filter(({ score }) => score > 0)
    .toSorted((a, b) => b.score - a.score);
  return (
    nearest &&
    `The nearest labels are ${nearest.labels}, on the pods of ${nameOf(nearest.podOwner)}. Make spec.selector agree with them.`
  );
}

/**
 * Diagnoses a Service's routing. `podsMayAppear` says that a custom resource of its release could still create the
 * pods.
 */
export function diagnoseService(service: Service, snapshot: SnapshotIndex, podsMayAppear: boolean): Diagnosis[] {
  if (settingsOf(service).skipEndpointValidation || service.spec?.type === "ExternalName") return [];
  if (!SELECTABLE.every((kind) => snapshot.isListed(kind, service.metadata.namespace))) return [];
  const selected = snapshot.selectedBy(service);
  const nearby = (objects: readonly KubeObject[]): KubeObject[] =>
    objects.filter(({ metadata }) => metadata.namespace === service.metadata.namespace);
  const isEmpty = selected.length === 0;
  const slices = isEmpty ? snapshot.objects.filter((one) => isKind(one, "EndpointSlice.discovery.k8s.io")) : [];
  const fault = routingOf(service, {
    candidates: isEmpty ? nearby(snapshot.podOwners).filter((one) => !isKind(one, "Pod") || !isLeaving(one)) : selected,
    mayAppear: podsMayAppear,
    hasReadyEndpoint: hasReadyEndpoint(service, slices),
  });
  if (!fault) return undeclaredPorts(service, selected).map((cause) => ({ ...cause, severity: "warning" }));
  const hint = (fault.code === "selects-nothing" ? nearestHint(service, snapshot) : undefined) ?? fault.hint;
  return [{ ...fault, hint, severity: fault.certain ? "error" : "warning" }];
}
