// The stored format, version 1: gzipped JSON in Secrets. docs/contributing/stored-format.md describes it.
import { gunzipSync, gzipSync } from "node:zlib";
import { applySetIdOf, headNameOf, RECORD_LABEL, RELEASE_LABEL, type ReleaseId } from "../model/marks.ts";
import { groupKindOf, type KubeObject } from "../model/object.ts";
import { about, Refusal } from "../model/problem.ts";
import type { Contents, Head } from "../model/record.ts";
import { at, isFields, textAt } from "../util/data.ts";
import { fromJson, toJson } from "../util/json.ts";

const FORMAT = 1;

/** A Secret holds 1 MiB. */
export const PART_BYTES = 1_000_000;
const MOST_UNPACKED = 400 * 2 ** 20;

export function partNameOf(release: string, revision: number, part: number): string {
  return `${headNameOf(release)}.v${revision}.${part}`;
}

function secretOf({ name, namespace }: ReleaseId, secretName: string, role: string, bytes: Buffer): KubeObject {
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: secretName, namespace, labels: { [RECORD_LABEL]: role, [RELEASE_LABEL]: name } },
    type: "tiderun.dev/release",
    data: { format: Buffer.from(String(FORMAT)).toString("base64"), record: bytes.toString("base64") },
  };
}

/** The head is also the release's ApplySet parent. */
export function encodeHead(release: ReleaseId, head: Head): KubeObject {
  const secret = secretOf(release, headNameOf(release.name), "head", gzipSync(toJson(head)));
  const listed = (values: string[]): string => [...new Set(values)].toSorted().join();
  const namespaces = listed(
    head.inventory.flatMap(({ namespace }) => (namespace && namespace !== release.namespace ? [namespace] : [])),
  );
  const annotations = {
    "applyset.kubernetes.io/tooling": `tiderun/v${FORMAT}`,
    "applyset.kubernetes.io/contains-group-kinds": listed(head.inventory.map(groupKindOf)),
    ...(namespaces && { "applyset.kubernetes.io/additional-namespaces": namespaces }),
  };
  const labels = { ...secret.metadata.labels, "applyset.kubernetes.io/id": applySetIdOf(release) };
  return { ...secret, metadata: { ...secret.metadata, labels, annotations } };
}

export function encodeContents(release: ReleaseId, revision: number, contents: Contents): KubeObject[] {
  const bytes = gzipSync(toJson(contents));
  return Array.from({ length: Math.ceil(bytes.length / PART_BYTES) }, (_, index) =>
    secretOf(
      release,
      partNameOf(release.name, revision, index + 1),
      "contents",
      bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES),
    ),
  );
}

export function bytesOf(secret: KubeObject | undefined, key = "record"): Buffer {
  return Buffer.from(textAt(secret, "data", key) ?? "", "base64");
}

export function damaged(name: string, why: string, hint: string): Refusal {
  return new Refusal({
    code: "record-damaged",
    object: `Secret/${name}`,
    message: `the record cannot be read: ${why}`,
    hint,
  });
}

/** Undefined for anything but whole gzipped JSON in our format. gzip's own checksum covers the joined parts. */
function unpack(secrets: readonly KubeObject[]): unknown {
  for (const secret of secrets) {
    const format = Number(bytesOf(secret, "format").toString());
    if (format > FORMAT) {
      const message = `it is in format ${format}, and this tiderun reads up to format ${FORMAT}`;
      throw new Refusal({ code: "record-too-new", ...about(secret), message, hint: "Upgrade tiderun." });
    }
    if (format !== FORMAT) return undefined;
  }
  try {
    return fromJson(
      gunzipSync(Buffer.concat(secrets.map((secret) => bytesOf(secret))), {
        maxOutputLength: MOST_UNPACKED,
      }).toString(),
    );
  } catch {
    return undefined;
  }
}

/** Whether each of the fields has its type. One whose name ends in `?` may be absent. */
function has(value: unknown, types: Readonly<Record<string, string>>): boolean {
  return (
    isFields(value) &&
    Object.entries(types).every(([name, type]) => {
      const isOptional = name.endsWith("?");
      const field = value[isOptional ? name.slice(0, -1) : name];
      return (field === undefined && isOptional) || (type === "object" ? isFields(field) : typeof field === type);
    })
  );
}

function isListOf(list: unknown, test: (item: unknown) => boolean): boolean {
  return Array.isArray(list) && list.every(test);
}

const hasConfig = (holder: unknown): boolean =>
  at(holder, "config") === undefined || has(at(holder, "config"), { contents: "object", "mark?": "string" });
const isObject = (object: unknown): boolean =>
  has(object, { apiVersion: "string", kind: "string" }) && has(at(object, "metadata"), { name: "string" });

const isPartCount = (parts: unknown): boolean =>
  Number.isInteger(parts) && Number(parts) >= 1 && Number(parts) <= MOST_UNPACKED / PART_BYTES + 1;

const isEntry = (item: unknown): boolean =>
  has(item, { group: "string", kind: "string", name: "string", "namespace?": "string", "uid?": "string" }) &&
  hasConfig(item);

function isUndoEntry(item: unknown): boolean {
  const [id, entry, object] = ["id", "entry", "object"].map((field) => at(item, field));
  return isEntry(id) && (entry === undefined || isEntry(entry)) && (object === undefined || isObject(object));
}

function isHead(value: unknown): value is Head {
  const isRevision = (item: unknown): boolean =>
    has(item, {
      revision: "number",
      time: "string",
      outcome: "string",
      good: "boolean",
      user: "string",
      digest: "string",
      parts: "number",
      "restores?": "number",
      "contentsIn?": "number",
      "rollback?": "object",
      "judging?": "object",
      "actor?": "string",
      "stoppedBy?": "string",
      "ignoredFreeze?": "object",
    }) &&
    isListOf(at(item, "judging", "health") ?? [], (rule) => has(rule, { match: "object", ready: "string" })) &&
    isPartCount(at(item, "parts")) &&
    isListOf(at(item, "charts") ?? [], (chart) => has(chart, { name: "string", chart: "string", version: "string" })) &&
    isListOf(at(item, "images") ?? [], (image) => typeof image === "string") &&
    isListOf(at(item, "changes"), (line) => typeof line === "string");
  return (
    has(value, { salt: "string", "generated?": "object", "uid?": "string", "historyMax?": "number" }) &&
    isListOf(at(value, "leavingHelm") ?? [], (id) => has(id, { name: "string", namespace: "string" })) &&
    isListOf(at(value, "claims") ?? [], isEntry) &&
    isListOf(at(value, "revisions"), isRevision) &&
    isListOf(at(value, "inventory"), isEntry)
  );
}

const isEncryptedValue = (value: unknown): boolean => has(value, { value: "string", source: "string" });

function isContents(value: unknown): value is Contents {
  return (
    isListOf(at(value, "manifests"), (item) => isObject(at(item, "object")) && hasConfig(item)) &&
    isListOf(at(value, "encrypted") ?? [], isEncryptedValue) &&
    isListOf(at(value, "inherited") ?? [], isEncryptedValue) &&
    isListOf(at(value, "hooks") ?? [], (hook) => isObject(at(hook, "object"))) &&
    isListOf(at(value, "found") ?? [], isObject) &&
    isListOf(at(value, "undo") ?? [], isUndoEntry)
  );
}

export function decodeHead(secret: KubeObject): Head {
  const head = unpack([secret]);
  if (isHead(head)) return head;
  const { name, namespace } = secret.metadata;
  const hint = `Restore it from a backup, or start a new history with: kubectl delete secret ${name} -n ${namespace}. The next deploy then takes over the running objects, and prunes nothing.`;
  throw damaged(name, "it is not a release's head record", hint);
}

export const DAMAGED_CONTENTS_HINT = "Go back to another revision, or deploy the manifests again.";

export function decodeContents(parts: readonly KubeObject[]): Contents {
  const contents = unpack(parts);
  if (isContents(contents)) return contents;
  throw damaged(parts[0]?.metadata.name ?? "", "its contents are cut short or altered", DAMAGED_CONTENTS_HINT);
}
