import { expect, test } from "vitest";
import { statefulSet } from "../../test/support/manifests.ts";
import { observed, pod } from "../../test/support/recorded.ts";
import { nextMisfitOf } from "./adopted-pods.ts";

const [EARLIER, REPLACED, LATER] = ["1", "2", "3"].map((day) => `2026-01-0${day}T00:00:00Z`);

/** What is different about each pod, by a word. */
const PODS: Record<string, { born?: string; subdomain?: string; bare?: true; revision?: string; unready?: true }> = {
  fit: {},
  renamed: { subdomain: "old" },
  "renamed-outdated": { subdomain: "old", revision: "old" },
  claimless: { bare: true, revision: "old" },
  mutated: { subdomain: "by-a-webhook", born: LATER },
  starting: { born: LATER, unready: true },
};

function podAt(word: string, index: number) {
  const { born = EARLIER, subdomain = "db", bare, revision = "new", unready } = PODS[word]!;
  const name = `db-${index}`;
  return pod(unready && {}, {
    metadata: { name, creationTimestamp: born, labels: { "controller-revision-hash": revision } },
    spec: {
      hostname: name,
      subdomain,
      volumes: bare ? [] : [{ persistentVolumeClaim: { claimName: `data-${name}` } }],
    },
  });
}

test.each<[string, string[], number?]>([
  ["fit fit", []],
  ["renamed renamed", ["db-0"]],
  ["fit claimless", ["db-1"]],
  ["starting claimless", []],
  ["absent claimless", []],
  ["renamed starting", []],
  ["renamed-outdated renamed-outdated", []],
  ["mutated mutated", []],
  ["claimless claimless", [], 1],
  ["renamed renamed", ["db-1"], 1],
])("of the pods %s, %j is deleted", (words, expected, partition = 0) => {
  const pods = words.split(" ").flatMap((word, index) => (word === "absent" ? [] : [podAt(word, index)]));
  const manifest = statefulSet({ replicas: 2, spec: { volumeClaimTemplates: [{ metadata: { name: "data" } }] } });
  manifest.metadata.creationTimestamp = REPLACED;
  const set = observed(manifest, { updateRevision: "new", availableReplicas: 2 });
  expect(nextMisfitOf(set, pods, partition).map(({ metadata }) => metadata.name)).toEqual(expected);
});
