// The JSON Schema of tiderun.yaml, from the definition that the file is checked against.
import { CONFIG_SHAPE } from "../../src/sources/config/shape.ts";

export function configSchema(): string {
  const { environments, ...section } = CONFIG_SHAPE.properties ?? {};
  const names = new Map<unknown, string>(Object.entries(section).map(([name, shape]) => [shape, name]));
  // An environment refers to the top level's keys instead of repeating them.
  const referring = JSON.stringify(environments, (_, value: unknown) =>
    names.has(value) ? { $ref: `#/properties/${names.get(value)}` } : value,
  );
  const schema = {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "tiderun.yaml",
    ...CONFIG_SHAPE,
    properties: { ...section, environments: JSON.parse(referring) },
  };
  return JSON.stringify(schema, (key, value: unknown) => (key === "expected" ? undefined : value));
}
