import { ANNOTATIONS } from "../../src/model/annotations.ts";
import * as MARKS from "../../src/model/marks.ts";
import { code, page, plain, table } from "./markdown.ts";
import { exportCommentsIn } from "./types.ts";

/** They stand here, and not beside the rules, to stay out of the bundle. */
const MEANINGS: Record<string, string> = {
  "tiderun.dev/required-rollout": "How many new pods must be ready for a pass. The default is `full`",
  "tiderun.dev/timeout": "This object's own deadline",
  "tiderun.dev/stage": "When it is applied, in place of its kind's default",
  "tiderun.dev/wait": '`"false"` applies it and does not judge it',
  "tiderun.dev/depends-on": "It is written only once [these objects](../order.md) are ready",
  "tiderun.dev/rollback": "No automatic rollback changes or deletes it",
  "tiderun.dev/prune": "Keep it when it leaves the manifests",
  "tiderun.dev/sops": "Apply its SOPS ciphertext as it is, for something in the cluster to decrypt",
  "tiderun.dev/replace": "An immutable change may delete it and create it again",
  "tiderun.dev/restart-on-config": '`"false"` leaves its pods alone when their ConfigMaps or Secrets change',
  "tiderun.dev/expose": "Generate a Service for it",
  "tiderun.dev/expose-type": "That Service's type",
  "tiderun.dev/expose-host": "Generate an Ingress for this host too",
  "tiderun.dev/generated-for": "Set by tiderun on a generated Service or Ingress, to name its workload",
  "tiderun.dev/strategy": "Bring each version up beside the last, and then move traffic at once or in steps",
  "tiderun.dev/canary-steps": "The canary's shares of the traffic. The default is `10%:2m, 50%:2m`",
  "tiderun.dev/observe": "How long it is still judged after it is ready, checks included",
  "tiderun.dev/drain": "How long the old version stays after that switch",
  "tiderun.dev/auto-rollback": "`tiderun controller` undoes its failed rollouts",
  "tiderun.dev/rollback-to": "Asks `tiderun controller` to go back to this revision",

  "krane.shopify.io/required-rollout": "As `tiderun.dev/required-rollout`, which wins",
  "krane.shopify.io/timeout-override": "As `tiderun.dev/timeout`, which wins",
  "krane.shopify.io/deploy-method-override":
    "`replace-force` lets it be re-created. See [krane](../krane.md#what-differs)",
  "krane.shopify.io/skip-endpoint-validation": "Do not check that it selects any pods",
  "krane.shopify.io/predeployed": "Whether its instances go before the workloads",
  "krane.shopify.io/instance-timeout": "The deadline of its instances",
  "krane.shopify.io/instance-rollout-conditions": "[How its instances are judged](../custom-resources.md)",
  "krane.shopify.io/prunable": "Accepted for krane's sake",
  "kubernetes-deploy.shopify.io/required-rollout": "The older name of krane's",
  "kubernetes-deploy.shopify.io/timeout-override": "The older name of krane's",
};

function under(prefix: string): string[] {
  const rows = Object.entries(ANNOTATIONS)
    .filter(([key]) => key.startsWith(prefix))
    .map(([key, { on, valid }]) => {
      const meaning = MEANINGS[key];
      if (!meaning) throw new Error(`Say what ${key} means in scripts/generate/annotations.ts.`);
      return [code(key.slice(prefix.length)), on?.kinds ?? "anything", meaning, plain(valid)];
    });
  return [`## ${prefix}`, table(["Key", "On", "Meaning", "Values"], rows)];
}

function marks(isWanted: (value: string) => boolean): string[][] {
  return [...exportCommentsIn("model/marks.ts")].flatMap(([name, comment]) => {
    const value = MARKS[name as keyof typeof MARKS];
    if (typeof value !== "string" || !isWanted(value)) return [];
    if (!comment && name !== "PART_OF") throw new Error(`Give ${name} in src/model/marks.ts a comment.`);
    return [[code(value), comment ?? "A label on every object of a release: the release's ApplySet ID."]];
  });
}

export function annotationsPage(): string {
  const prefixes = new Set([
    "tiderun.dev/",
    ...Object.keys(ANNOTATIONS)
      .map((key) => key.replace(/\/.*/, "/"))
      .toReversed(),
  ]);
  return page("Annotations", "src/model/ and scripts/generate/annotations.ts", [
    "A bad value, or an unknown key under `tiderun.dev/`, is refused before any write. An annotation on the wrong " +
      "kind, or an unknown key under one of krane's prefixes, draws a warning.",
    ...[...prefixes].flatMap(under),
    "## What tiderun writes",
    table(
      ["Label or annotation", "Meaning"],
      marks((value) => /^(tiderun\.dev|applyset\.kubernetes\.io)\//.test(value)),
    ),
    table(
      ["Field manager", "Meaning"],
      marks((value) => /^tiderun[\w-]*$/.test(value)),
    ),
  ]);
}
