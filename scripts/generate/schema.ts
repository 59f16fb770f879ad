// The JSON Schema of `-o json` and `-o ndjson`, from the types of what the commands and the library return.
import ts from "typescript";
import { commentOf, isOptional, source } from "./types.ts";

type Schema = { [keyword: string]: unknown };
type Definitions = Record<string, Schema>;

const reference = (name: string): Schema => ({ $ref: `#/$defs/${name}` });

/** Not a list of the codes, since a new one must not break a program that validates results. */
const CODE = { description: "One of docs/reference/codes.md. Later versions may add codes.", type: "string" };

const GIVEN: Definitions = {
  KubeObject: { description: "A Kubernetes object.", type: "object", required: ["apiVersion", "kind", "metadata"] },
};

function exportedType(name: string): ts.Type {
  const { checker, exported } = source();
  return checker.getDeclaredTypeOfSymbol(exported.find((each) => each.name === name)!.symbol);
}

function anyOf(schemas: Schema[]): Schema {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length === 1 ? distinct[0]! : { anyOf: distinct };
}

const isGeneric = ({ flags }: ts.Type): boolean => Boolean(flags & ts.TypeFlags.TypeVariable);

function schemaOf(type: ts.Type, definitions: Definitions): Schema {
  // The result of one environment is that of any command.
  if ((type.isUnion() ? type.types : [type]).some(isGeneric)) return reference("Result");
  const present = type.getNonNullableType();
  if (present === exportedType("ProblemCode")) return CODE;
  const { aliasSymbol: alias, aliasTypeArguments } = present;
  const isOurs = alias?.declarations?.some((node) => source().files.includes(node.getSourceFile()));
  if (!alias || !isOurs || aliasTypeArguments) return shapeOf(type, definitions);
  if (!definitions[alias.name]) {
    // A type may refer to itself.
    definitions[alias.name] = {};
    definitions[alias.name] = GIVEN[alias.name] ?? { description: commentOf(alias), ...shapeOf(present, definitions) };
  }
  return reference(alias.name);
}

function shapeOf(type: ts.Type, definitions: Definitions): Schema {
  const { checker } = source();
  const members = (type.isUnion() ? type.types : [type]).filter(({ flags }) => !(flags & ts.TypeFlags.Undefined));
  if (members.every((member) => member.isStringLiteral()))
    return { enum: members.map(({ value }) => value).toSorted() };
  if (members.length > 1) return anyOf(members.map((member) => schemaOf(member, definitions)));

  const only = members[0]!;
  if (only.flags & ts.TypeFlags.Unknown) return {};
  if (only.flags & ts.TypeFlags.Null) return { type: "null" };
  if (only.flags & ts.TypeFlags.StringLike) return { type: "string" };
  if (only.flags & ts.TypeFlags.NumberLike) return { type: "number" };
  if (only.flags & ts.TypeFlags.BooleanLike) return { type: "boolean" };
  if (checker.isArrayType(only)) return { type: "array", items: schemaOf(only.getNumberIndexType()!, definitions) };
  if (!(only.flags & ts.TypeFlags.StructuredType)) throw new Error(`${checker.typeToString(type)} has no schema.`);
  const values = only.getStringIndexType();
  if (values) return { type: "object", additionalProperties: schemaOf(values, definitions) };
  return objectOf([only], definitions);
}

/** An object with the fields of all the types. Those that every one of them has are required. */
function objectOf(types: ts.Type[], definitions: Definitions): Schema {
  const fields = types.flatMap((type) => type.getProperties());
  const names = [...new Set(fields.map(({ name }) => name))];
  const properties = names.map((name) => {
    const namesakes = fields.filter((field) => field.name === name);
    const schemas = namesakes.map((field) => schemaOf(source().checker.getTypeOfSymbol(field), definitions));
    // Where commands differ on what a field means, none of their comments is the whole truth.
    const comments = new Set(namesakes.map(commentOf));
    return [
      name,
      { ...anyOf(schemas), ...(comments.size === 1 && !comments.has(undefined) && { description: [...comments][0] }) },
    ];
  });
  const required = names.filter(
    (name) => fields.filter((field) => field.name === name && !isOptional(field)).length >= types.length,
  );
  return { type: "object", properties: Object.fromEntries(properties), required };
}

/** What the library's functions return, and the `operation` and `json` of each command's task. */
function returnedTypes(): ts.Type[] {
  const { checker, exported, files } = source();
  const signatures = exported.flatMap(({ signature }) => signature ?? []);
  const visit = (node: ts.Node): void => {
    if (ts.isPropertyAssignment(node) && ["operation", "json"].includes(node.name.getText())) {
      signatures.push(...checker.getTypeAtLocation(node.initializer).getCallSignatures());
    }
    ts.forEachChild(node, visit);
  };
  files.filter(({ fileName }) => fileName.includes("/src/cli/")).forEach(visit);
  const types = signatures
    .map((signature) => checker.getApparentType(checker.getAwaitedType(signature.getReturnType())!))
    .flatMap((type) => (type.isUnion() ? type.types : [type]));
  return [...new Set(types)];
}

export function outputSchema(): string {
  const { checker } = source();
  const returned = returnedTypes();
  const results = [exportedType("Result"), ...returned.filter((type) => type.getProperty("outcome"))];
  const definitions: Definitions = { Result: {} };
  definitions.Result = {
    description: "Each command fills in the fields that concern it.",
    ...objectOf(results, definitions),
  };
  const lists = returned.filter((type) => checker.isArrayType(type)).map((type) => schemaOf(type, definitions));
  definitions.Revisions = { description: "A history, oldest first.", ...anyOf(lists) };
  schemaOf(exportedType("TiderunEvent"), definitions);

  const schema = {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    title: "tiderun's output",
    description:
      "What -o json prints. Each line of -o ndjson is a #/$defs/TiderunEvent. Later versions may add fields.",
    anyOf: [reference("Result"), reference("Revisions")],
    $defs: Object.fromEntries(Object.entries(definitions).toSorted(([a], [b]) => a.localeCompare(b, "en"))),
  };
  return JSON.stringify(schema, undefined, 2);
}
