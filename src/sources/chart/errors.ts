// Turns Helm's error into a problem that quotes no value.
import type { Problem } from "../../model/problem.ts";
import { createRedactor, MASK } from "../../model/redact.ts";
import type { ResourceType } from "../../model/resource-type.ts";
import { groupOf } from "../../model/object.ts";
import { SHORTEST } from "../../model/secret-values.ts";

/** A template's path, with a line and a column where Helm gives them. */
const PLACE = /([\w.-]+\/(?:charts\/[\w.-]+\/)*templates\/[^\s:"()]+)(?::(\d+))?(?::\d+)?/g;

const LONGEST = 1000;

/** Helm's error alone. The warnings before it quote whole values. */
function errorIn(stderr: string): string {
  const error = /^Error: ([^]*)/m.exec(stderr)?.[1] ?? "it gave no reason";
  return error.replace(/\s*Use --debug flag[^]*/, "").trim();
}

function withoutValues(text: string, values: readonly string[]): string {
  const redactor = createRedactor();
  redactor.learn(values);
  const short = new Set(values.filter((value) => value.length < SHORTEST));
  return (
    redactor
      .text(text)
      // The YAML parser quotes the start of a value, and the relay's URL has a secret path.
      .replaceAll(/`[^`]*\.\.\.`/g, MASK)
      .replaceAll(/http:\/\/127\.0\.0\.1:\d+\/\w+/g, "")
      .replaceAll(/(?<!line )(?<![\w.])[\w+-]+/g, (word) => (short.has(word) ? MASK : word))
  );
}

function hintFor(error: string, chart: string): string | undefined {
  if (error.includes("missing in charts/")) return `Run \`helm dependency build ${chart}\`.`;
  if (/repo \S+ not found/.test(error)) return "Check the path, or add the repository with `helm repo add`.";
  if (error.includes("is forbidden")) return "A chart reads the cluster with the account that deploys it.";
  return undefined;
}

/** `values` are masked. `sourceOf` gives the file that one of Helm's template paths stands for. */
export function helmProblem(
  stderr: string,
  { chart, values = [], sourceOf }: { chart: string; values?: readonly string[]; sourceOf?: (path: string) => string },
): Problem {
  const error = errorIn(stderr);
  // The last place is where it went wrong, and those before it only included that one.
  const places = [...error.matchAll(PLACE)];
  const [, template, line] = places.findLast((place) => place[2]) ?? places.at(-1) ?? [];
  const file = template && sourceOf?.(template);
  // A chart's name is often one of its values too, so the places are spared.
  const parts = error.split(new RegExp(`(${PLACE.source.replaceAll(/\((?![?)])/g, "(?:")})`));
  const masked = parts.map((part, index) => (index % 2 === 1 ? part : withoutValues(part, values))).join("");
  const cause = masked.replaceAll(/\s+/g, " ");
  const hint = hintFor(error, chart);
  return {
    code: "template-error",
    source: file && line && !file.endsWith(")") ? `${file}:${line}` : file || chart,
    message: `helm failed: ${cause.length > LONGEST ? `${cause.slice(0, LONGEST)}…` : cause}`,
    ...(hint && { hint }),
  };
}

/** The kinds that Helm refused to render because the cluster lacks them. Their plurals are made up. */
export function unknownKindsIn(stderr: string): ResourceType[] {
  return [...stderr.matchAll(/no matches for kind "(\w+)" in version "([\w./-]+)"/g)].map(
    ([, kind = "", apiVersion = ""]) => ({
      group: groupOf(apiVersion),
      version: apiVersion.slice(apiVersion.indexOf("/") + 1),
      kind,
      plural: `${kind.toLowerCase()}-to-come`,
      namespaced: true,
    }),
  );
}
