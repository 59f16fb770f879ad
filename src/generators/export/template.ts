// Wraps exported objects in an OpenShift Template, with parameters for what differs between copies of an app.
import { INGRESS } from "../../model/ingress.ts";
import { isKind, isWorkload } from "../../model/kinds.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { containersOf, templatePathOf } from "../../model/pod-template.ts";
import { fieldsAt, isFields, itemsAt, numberAt, textAt, withValue } from "../../util/data.ts";
import { toJson } from "../../util/json.ts";

export type TemplateOptions = {
  name: string;
  /** Makes secret values the defaults of their parameters, which are otherwise required. */
  includeSecrets: boolean;
  /** The values that Templates generated, by parameter. They are secret wherever they stand. */
  generated: readonly (readonly [string, string])[];
};

type Parameter = { name: string; description: string; value?: string; required: true };

/**
 * Declares a parameter, and returns its name, which is made of `words`. Calls with one `identity` share a parameter.
 */
type Declare = (words: readonly string[], description: string, value: string | undefined, identity?: string) => string;

const reference = (name: string): string => `\${${name}}`;

function withImages(object: KubeObject, declare: Declare): KubeObject {
  const path = templatePathOf(object);
  const isAlone = containersOf(object).length === 1;
  return (path ? ["containers", "initContainers"].map((field) => [...path, "spec", field]) : []).reduce(
    (left, list) => {
      const containers = itemsAt(left, ...list).map((container) => {
        const [name = "", image] = [textAt(container, "name"), textAt(container, "image")];
        const words = [object.metadata.name, ...(isAlone || name === object.metadata.name ? [] : [name]), "image"];
        const description = `The image of container ${name} in ${nameOf(object)}`;
        return image ? { ...container, image: reference(declare(words, description, image)) } : container;
      });
      return containers.length > 0 ? withValue(left, list, containers) : left;
    },
    object,
  );
}

function withReplicas(object: KubeObject, declare: Declare): KubeObject {
  const replicas = isWorkload(object) ? numberAt(object, "spec", "replicas") : undefined;
  if (replicas === undefined) return object;
  const name = declare([object.metadata.name, "replicas"], `How many pods ${nameOf(object)} runs`, String(replicas));
  return withValue(object, ["spec", "replicas"], reference(`{${name}}`));
}

function withHosts(object: KubeObject, declare: Declare): KubeObject {
  if (!isKind(object, INGRESS)) return object;
  const hostFor = (host: unknown): string =>
    reference(
      declare([object.metadata.name, "host"], `A host of ${nameOf(object)}`, String(host), `host ${String(host)}`),
    );
  const rules = itemsAt(object, "spec", "rules").map((rule) =>
    rule.host ? { ...rule, host: hostFor(rule.host) } : rule,
  );
  const tls = itemsAt(object, "spec", "tls").map((entry) =>
    Array.isArray(entry.hosts) ? { ...entry, hosts: entry.hosts.map(hostFor) } : entry,
  );
  return Object.entries({ rules, tls }).reduce(
    (left, [field, items]) => (items.length > 0 ? withValue(left, ["spec", field], items) : left),
    object,
  );
}

/** Makes an object's namespace a parameter. A Template's loader drops a namespace that is not one. */
function withNamespace(object: KubeObject, declare: Declare): KubeObject {
  const { namespace } = object.metadata;
  if (!namespace) return object;
  const name = declare([namespace, "namespace"], "A namespace other than the app's own", namespace, `in ${namespace}`);
  return withValue(object, ["metadata", "namespace"], reference(name));
}

function withSecretValues(
  secret: KubeObject,
  declare: Declare,
  { includeSecrets, generated }: TemplateOptions,
): KubeObject {
  if (!isKind(secret, "Secret")) return secret;
  return Object.entries(fieldsAt(secret, "data")).reduce<KubeObject>(
    (left, [key, encoded]) => {
      const text = Buffer.from(String(encoded), "base64").toString();
      // A generated value gets its own parameter later, with its other uses.
      if (text === "" || generated.some(([, value]) => value === text))
        return withValue(left, ["stringData", key], text);
      const isText = Buffer.from(text).toString("base64") === encoded;
      const name = declare(
        [secret.metadata.name, key, ...(isText ? [] : ["base64"])],
        `The key ${key} of ${nameOf(secret)}${isText ? "" : ", in base64"}`,
        includeSecrets ? (isText ? text : String(encoded)) : undefined,
      );
      return withValue(left, [isText ? "stringData" : "data", key], reference(name));
    },
    withValue(secret, ["data"], undefined),
  );
}

function replacing(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => replacing(item, change));
  if (!isFields(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [change(key), replacing(item, change)]));
}

export function asTemplate(objects: readonly KubeObject[], options: TemplateOptions): KubeObject {
  const { includeSecrets } = options;
  // Values under four characters are skipped, because they would match ordinary words and numbers.
  const generated = options.generated.filter(([, value]) => value.length >= 4);
  // Names that the manifests already use, as in a script, are never declared. The format has no escape for them.
  const taken = new Set([...toJson(objects).matchAll(/\$\{\{?(\w+)\}/g)].map(([, name]) => name));
  const parameters = new Map<string, Parameter>();
  const holdsGenerated = (text: string): boolean => generated.some(([, value]) => text.includes(value));
  const declare: Declare = (words, description, value, identity = `#${parameters.size}`) => {
    const known = parameters.get(identity);
    if (known) return known.name;
    const stem = words
      .map((word) => word.replaceAll(/[^a-z\d]+/gi, "_").replace(/^_/, ""))
      .join("_")
      .toUpperCase();
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}_${count}`;
    taken.add(name);
    const isShown = value !== undefined && (includeSecrets || !holdsGenerated(value));
    parameters.set(identity, { name, description, ...(isShown && { value }), required: true });
    return name;
  };
  const withGenerated = (text: string): string =>
    generated.reduce(
      (left, [name, value]) =>
        left.replaceAll(value, () =>
          reference(declare([name], "A value that was generated", value, `generated ${value}`)),
        ),
      text,
    );

  const parameterised = objects.map((object) => {
    const steps = [withImages, withReplicas, withHosts, withNamespace, withSecretValues];
    return replacing(
      steps.reduce((left, step) => step(left, declare, { ...options, generated }), object),
      withGenerated,
    );
  });
  return {
    apiVersion: "template.openshift.io/v1",
    kind: "Template",
    metadata: { name: options.name },
    parameters: [...parameters.values()],
    objects: parameterised,
  };
}
