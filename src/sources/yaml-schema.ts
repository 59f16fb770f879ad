import { FAILSAFE_SCHEMA, type Schema, Type } from "js-yaml";
import { rubyValueOf } from "../util/ruby-scalar.ts";
import { plainValueOf, type Scalar } from "../util/yaml-scalar.ts";

const STANDARD = "tag:yaml.org,2002:";
export const MERGE_TAG = `${STANDARD}merge`;
const TYPED_TAG = "tag:tiderun.dev,2025:typed";

function explicit(name: string, ...types: readonly string[]): Type {
  return new Type(STANDARD + name, {
    kind: "scalar",
    resolve: (text: string | null) => types.includes(typeof plainValueOf(text ?? "")),
    construct: (text: string | null) => plainValueOf(text ?? ""),
  });
}

/** A type for unknown tags. kubectl reads such a value as if it had no tag, and a scalar as text. */
function anyTag(kind: "scalar" | "sequence" | "mapping"): Type {
  return new Type("", { kind, multi: true, construct: (value: unknown) => value ?? "" });
}

/** `valueOf` says what an unquoted scalar means. */
function schemaWith(valueOf: (text: string) => Scalar): Schema {
  return FAILSAFE_SCHEMA.extend({
    implicit: [
      new Type(MERGE_TAG, { kind: "scalar", resolve: (text: string | null) => text === "<<" }),
      new Type(TYPED_TAG, {
        kind: "scalar",
        resolve: (text: string | null) => valueOf(text ?? "") !== text,
        construct: (text: string | null) => valueOf(text ?? ""),
      }),
    ],
    explicit: [
      explicit("null", "object"),
      explicit("bool", "boolean"),
      explicit("int", "number", "bigint"),
      explicit("float", "number", "bigint"),
      new Type(`${STANDARD}binary`, {
        kind: "scalar",
        resolve: (text: string | null) => /^[\s\dA-Za-z+/=]*$/.test(text ?? ""),
        construct: (text: string | null) => Buffer.from(text ?? "", "base64").toString(),
      }),
      anyTag("scalar"),
      anyTag("sequence"),
      anyTag("mapping"),
    ],
  });
}

export const KUBECTL_SCHEMA = schemaWith(plainValueOf);
export const RUBY_SCHEMA = schemaWith(rubyValueOf);

export function isUnknownTag(tag: string): boolean {
  return (
    tag.length > 1 &&
    tag !== TYPED_TAG &&
    !/^tag:yaml\.org,2002:(str|seq|map|null|bool|int|float|binary|merge|timestamp)$/.test(tag)
  );
}
