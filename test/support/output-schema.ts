// Holds all that the command line prints as JSON, in any end-to-end test, to the published schema.
import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import type { Json } from "../../rig/api.ts";
import { valueIn } from "../../src/cli/argv.ts";

const text = readFileSync(new URL("../../schema/output.json", import.meta.url), "utf8");
// The published schema leaves room for new fields. Here a field that it does not know is a fault.
const closed = JSON.parse(text, (_, node: Json) =>
  node?.type === "object" && node.properties ? { ...node, additionalProperties: false } : node,
);
const ajv = new Ajv2020({ validateSchema: false }).addSchema(closed, "output");

function check(definition: string, value: unknown): void {
  if (ajv.validate(`output#/$defs/${definition}`, value)) return;
  const faults = ajv.errors?.map(({ instancePath, message, params }) => [
    instancePath,
    message,
    JSON.stringify(params),
  ]);
  throw new Error(
    "The output does not fit schema/output.json. If a result's type has changed, run `npm run generate`.\n" +
      `${faults?.map((fault) => fault.join(" ")).join("\n")}\n${JSON.stringify(value).slice(0, 2000)}`,
  );
}

/** Throws if these arguments asked for JSON, and the JSON that they got does not fit. */
export function checkOutput(args: string[], stdout: string): void {
  const format = valueIn(args, "--output", "-o");
  // Help and completions are text, whatever the format.
  if (!/^[[{]/.test(stdout)) return;
  if (format === "json") check(stdout.startsWith("[") ? "Revisions" : "Result", JSON.parse(stdout));
  if (format === "ndjson") for (const line of stdout.trimEnd().split("\n")) check("TiderunEvent", JSON.parse(line));
}
