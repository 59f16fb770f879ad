// From the text of tiderun.yaml to its checked contents.
import { expressionMistakes } from "../../health/rules.ts";
import { judgingMistakes } from "../../model/judging-shape.ts";
import { type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import { at, uniqueBy } from "../../util/data.ts";
import { type Mistake, mistakesIn, type Path, pathText } from "../../util/shape.ts";
import { overrideMistakes } from "../overrides.ts";
import { parseDocuments } from "../yaml.ts";
import { inherited, orderMistakes } from "./environments.ts";
import { lineFinder } from "./lines.ts";
import { CONFIG_SHAPE, type ConfigFile, type Section } from "./shape.ts";

/** A file with more mistakes than this is some other kind of file. */
const MAX_MISTAKES = 20;

function refusal(source: string, message: string, hint?: string): Refusal {
  return new Refusal({ code: "invalid-config", source, message, ...(hint && { hint }) });
}

function onlyDocument(text: string, name: string): unknown {
  const { documents, problems, warnings } = parseDocuments(text, name);
  // What a manifest gets a warning for is refused here. A repeated key loses a source, and a tag the `!` of a rule.
  const lost = uniqueBy(warnings, ({ source }) => source).map((warning): Problem => ({
    ...warning,
    code: "invalid-config",
    message: warning.message.replace(". The last value is used", ""),
  }));
  refuseIfAny([...problems, ...lost]);
  const [first, second] = documents;
  if (!first) throw refusal(name, "The file is empty", "It needs at least release and sources.");
  if (at(first.value, "apiVersion") !== undefined && at(first.value, "kind") !== undefined)
    throw refusal(
      first.source,
      "This is a manifest, and not a release's settings",
      "Name the release, and give it to -f.",
    );
  if (second) throw refusal(second.source, "A second document starts here", "The file describes one release.");
  return first.value;
}

async function sectionMistakes(section: Section): Promise<Mistake[]> {
  return [
    ...overrideMistakes(section.overrides ?? []),
    ...judgingMistakes(section),
    ...(await expressionMistakes(section.health)),
  ];
}

/** With environments, the common keys are judged only as each one inherits them: a check may get its Prometheus there. */
async function meaningMistakes({ environments, ...common }: ConfigFile): Promise<Mistake[]> {
  if (!environments) return sectionMistakes(common);
  const found = Object.entries(environments).map(async ([name, own]) =>
    (await sectionMistakes(inherited(common, own))).map((mistake): Mistake => {
      if (!Object.hasOwn(own, mistake.path[0] ?? "")) return mistake;
      const place = ["environments", name];
      return { ...mistake, path: [...place, ...mistake.path], message: `${pathText(place)}.${mistake.message}` };
    }),
  );
  return [...uniqueBy((await Promise.all(found)).flat(), ({ message }) => message), ...orderMistakes(environments)];
}

/** Refuses a file that has mistakes, each with its line. `sourceOf` gives the `file:line` of a path. */
export async function parseConfig(
  text: string,
  name: string,
): Promise<{ file: ConfigFile; sourceOf: (path: Path) => string }> {
  const value = onlyDocument(text, name);
  const lineOf = lineFinder(text);
  const sourceOf = (path: Path): string => `${name}:${lineOf(path)}`;
  const refuse = (mistakes: readonly Mistake[]): void =>
    refuseIfAny(
      mistakes
        .slice(0, MAX_MISTAKES)
        .toSorted((a, b) => lineOf(a.path) - lineOf(b.path))
        .map(({ path, ...words }) => ({ code: "invalid-config", source: sourceOf(path), ...words })),
    );
  refuse(mistakesIn(value, CONFIG_SHAPE));
  const file = value as ConfigFile;
  refuse(await meaningMistakes(file));
  return { file, sourceOf };
}
