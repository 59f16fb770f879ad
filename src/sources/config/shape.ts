// The keys of tiderun.yaml. The file is checked against this definition, and schema/tiderun.json is made from it.
import { JUDGING_SHAPES } from "../../model/judging-shape.ts";
import type { Judging } from "../../model/judging.ts";
import { DNS_LABEL } from "../../model/object.ts";
import { mappingShape, oneKeyOf, type Shape, textShape } from "../../util/shape.ts";
import type { ChartSource, Override } from "../options.ts";
import { OVERRIDES_SHAPE } from "../overrides.ts";

export type Source = { files: string[]; recursive?: boolean } | { kustomize: string } | ChartSource;

/** The keys that both the top level and an environment may have. */
export type Section = Judging & {
  release?: string;
  namespace?: string;
  sources?: Source[];
  images?: Record<string, string>;
  overrides?: Override[];
};

export type EnvironmentSection = Section & { context?: string; after?: string[] };

export type ConfigFile = Section & { environments?: Record<string, EnvironmentSection> };

function nameShape(description: string): Shape {
  const expected = "at most 63 lower-case letters, digits and inner hyphens";
  return { type: "string", description, pattern: DNS_LABEL.source, expected };
}

const PATH = textShape("A path, relative to this file.");

const SOURCE = mappingShape(
  {
    files: { type: "array", description: "Files and folders of manifests.", items: PATH, minItems: 1 },
    recursive: { type: "boolean", description: "Whether to read the folders within folders too." },
    kustomize: textShape("A folder to build with kustomize."),
    chart: textShape("A Helm chart: a folder, an archive, oci://… or REPO/NAME."),
    name: textShape("The release name that the chart sees. By default, the release's own."),
    version: textShape("The version of a chart from a repository or a registry."),
    values: { type: "array", description: "Files of values for the chart. The last wins.", items: PATH },
    set: { type: "object", description: "Values for the chart, nested as in a file. They win over the files." },
  },
  {
    oneOf: oneKeyOf("files", "kustomize", "chart"),
    dependencies: { recursive: ["files"], name: ["chart"], version: ["chart"], values: ["chart"], set: ["chart"] },
  },
);

const SECTION = {
  release: nameShape("The release's name."),
  namespace: nameShape("The release's namespace. By default, the context's."),
  sources: {
    type: "array",
    description: "Where the manifests come from. Together they are one release.",
    items: SOURCE,
  },
  images: {
    type: "object",
    description: "The image for each container of a given name.",
    additionalProperties: { type: "string", pattern: String.raw`^\S*[^\s:@]$`, expected: "an image, such as shop:1.4" },
  },
  overrides: OVERRIDES_SHAPE,
  ...JUDGING_SHAPES,
} satisfies Record<keyof Section, Shape>;

const ENVIRONMENT_NAME: Shape = {
  type: "string",
  pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$",
  expected: "at most 63 letters, digits, dots, hyphens and underscores",
};

const ENVIRONMENT = mappingShape({
  context: textShape("The kubeconfig context. Without it, a command that writes needs --context or --server."),
  after: { type: "array", description: "The environments that come before this one.", items: ENVIRONMENT_NAME },
  ...SECTION,
});

export const CONFIG_SHAPE = mappingShape({
  ...SECTION,
  environments: {
    type: "object",
    description: "The places that the release goes to. Their sources are added to the common ones.",
    propertyNames: ENVIRONMENT_NAME,
    additionalProperties: ENVIRONMENT,
    minProperties: 1,
  },
});
