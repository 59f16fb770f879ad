import { choose, type ExportSelection, unversioning } from "../generators/export/choose.ts";
import { portable } from "../generators/export/portable.ts";
import { asTemplate } from "../generators/export/template.ts";
import { warnOf } from "../kube/runtime.ts";
import { isKind, isRolling } from "../model/kinds.ts";
import { keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { about, type Problem, Refusal } from "../model/problem.ts";
import type { Result } from "../model/result.ts";
import { manifestOf } from "../plan/live-to-manifest.ts";
import { encryptedTest } from "../plan/mask-object.ts";
import { learnEncryptedOf } from "../release/behind.ts";
import { releasesToLearn } from "../release/encrypted.ts";
import { itemsAt } from "../util/data.ts";
import { toJson } from "../util/json.ts";
import { resumed } from "../workloads/pause.ts";
import { gather, recordsBehind } from "./export-gather.ts";
import type { ClusterOptions } from "./options.ts";
import { withoutSecrets } from "./release/without-secrets.ts";
import { operate } from "./session.ts";

export type ExportOptions = ClusterOptions & {
  release?: string;
  /** A label selector, as for `-l`. With neither this nor a release, the whole namespace is exported. */
  selector?: string;
  includeSecrets?: boolean;
  asTemplate?: boolean;
};

/** With `asTemplate`, `manifests` is one Template. `omitted` names what was left out for the secret values in it. */
export type ExportResult = Result & { manifests: KubeObject[]; omitted: string[] };

/** The order of kinds in the output, with dependencies first. Other kinds go at the empty string. */
const ORDER = [
  "Namespace",
  "CustomResourceDefinition",
  "ResourceQuota",
  "LimitRange",
  "ServiceAccount",
  "Role",
  "RoleBinding",
  "ConfigMap",
  "Secret",
  "PersistentVolumeClaim",
  "Deployment",
  "StatefulSet",
  "DaemonSet",
  "",
  "Service",
  "Ingress",
];

function inOrder(objects: readonly KubeObject[]): KubeObject[] {
  const rank = ({ kind }: KubeObject): number => ORDER.indexOf(ORDER.includes(kind) ? kind : "");
  return objects.toSorted((a, b) => rank(a) - rank(b) || (keyOf(a) < keyOf(b) ? -1 : 1));
}

function missingDependencyWarning(
  { by, need, found }: ExportSelection["missing"][number],
  unlisted: readonly string[],
): Problem {
  let why = unlisted.includes(need.kind) ? "may not be listed" : "does not exist";
  if (found) why = need.kind === "Service" ? "is not a part of this app" : "is made by a controller";
  const hint = "Provide it where the export is deployed, or take the reference out.";
  return { code: "not-exported", ...about(by), message: `it needs ${nameOf(need)}, which ${why}`, hint };
}

function portabilityWarnings(live: KubeObject, manifest: KubeObject, home: string): Problem[] {
  const warning = (message: string, hint: string): Problem[] => [
    { code: "not-portable", ...about(live), message, hint },
  ];
  const isNamed =
    toJson(manifest).includes(`.${home}.svc`) ||
    itemsAt(manifest, "subjects").some(({ namespace }) => namespace === home);
  if (isNamed) return warning(`it names the namespace ${home}`, "Edit that before you deploy it to another namespace.");
  if (live.metadata.namespace === home) return [];
  return warning(
    live.metadata.namespace ? `it stays in the namespace ${live.metadata.namespace}` : "it is cluster-wide",
    "For a second copy in the same cluster, rename it or leave it out.",
  );
}

/** Reads what is running, as manifests that work in another namespace or cluster. It writes nothing. */
export function exportManifests(options: ExportOptions = {}): Promise<ExportResult> {
  const { release, selector, includeSecrets = false } = options;
  return operate<Omit<ExportResult, keyof Result>>(options, { manifests: [], omitted: [] }, async (session) => {
    const { namespace } = session;
    if (release !== undefined && selector !== undefined)
      throw new Refusal({ code: "usage", message: "give a release or a selector, and not both" });
    const { asked, pool, unlisted } = await gather(session, options);
    if (unlisted.length > 0) {
      const message = `these could not be listed, so none of them is exported: ${unlisted.join(", ")}`;
      warnOf(session, [{ code: "forbidden", message }]);
    }

    const unversioned = unversioning([...asked, ...pool]);
    const isHome = (object: KubeObject): boolean => isKind(object, "Namespace") && object.metadata.name === namespace;
    const choice = choose(asked.filter((object) => !isHome(object)).flatMap(unversioned), pool.flatMap(unversioned));
    if (choice.objects.length === 0) {
      const message = `there is nothing to export in the namespace ${namespace}${selector ? ` with the labels ${selector}` : ""}`;
      throw new Refusal({ code: "no-objects", message, hint: "Check -n and --context." });
    }
    const manifests = inOrder(choice.objects).map((live) => {
      const manifest = portable(manifestOf(isRolling(live) ? resumed(live) : live), namespace);
      warnOf(session, portabilityWarnings(live, manifest, namespace));
      return manifest;
    });
    warnOf(
      session,
      choice.missing.map((dependency) => missingDependencyWarning(dependency, unlisted)),
    );

    // A damaged record is refused, because only the record says which values were generated and must stay secret.
    const records = await recordsBehind(session, choice.objects, pool);
    const damage = includeSecrets ? [] : records.flatMap((record) => record.damage ?? []);
    if (damage.length > 0) throw new Refusal(damage);
    const generated = records.flatMap(({ head }) => Object.entries(head?.generated ?? {}));
    if (!includeSecrets) await learnEncryptedOf(session, releasesToLearn(records, session.redactor));
    if (options.asTemplate) {
      // A Secret's values become parameters.
      const hidden = manifests.filter(encryptedTest(session.redactor)).filter((one) => !isKind(one, "Secret"));
      const shown = manifests.filter((one) => !hidden.includes(one));
      const template = asTemplate(shown, { name: release ?? namespace, includeSecrets, generated });
      return { outcome: "succeeded", manifests: [template], omitted: hidden.map(nameOf) };
    }
    if (includeSecrets) return { outcome: "succeeded", manifests };
    const values = Object.fromEntries(generated.map(([, value], index) => [index, value]));
    return { outcome: "succeeded", ...withoutSecrets(manifests, values, session.redactor) };
  });
}
