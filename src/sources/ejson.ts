// secrets.ejson, decrypted in memory. A problem names a key and never a value.
import nacl from "tweetnacl";
import { type Problem, Refusal, refuseIfAny } from "../model/problem.ts";
import { at, type Fields, fieldsAt, isFields, textAt } from "../util/data.ts";
import type { Report } from "./report.ts";
import type { Document } from "./yaml.ts";

const BOXED = /^EJ\[1:([\w+/]{43}=):([\w+/]{32}):([\w+/]+={0,2})\]$/;

type Complain = (message: string, hint?: string) => Problem;

/**
 * The paths of strings that should be encrypted and are not. Only a key that starts with an underscore may hold plain
 * text.
 */
function unencryptedPaths(value: unknown, path: string, key = ""): string[] {
  if (typeof value === "string") return key.startsWith("_") || value.startsWith("EJ[") ? [] : [path];
  if (Array.isArray(value)) return value.flatMap((item, index) => unencryptedPaths(item, `${path}[${index}]`, key));
  return Object.entries(fieldsAt(value)).flatMap(([name, item]) =>
    unencryptedPaths(item, path ? `${path}.${name}` : name, name),
  );
}

function shapeProblems(name: string, secret: unknown): string[] {
  const path = `kubernetes_secrets.${name}`;
  const data = fieldsAt(secret, "data");
  const keys = Object.keys(data);
  return [
    ...(textAt(secret, "_type") ? [] : [`${path} needs a _type, such as "Opaque"`]),
    ...(keys.length > 0 ? [] : [`${path} needs data, with at least one key`]),
    ...keys.filter((key) => typeof data[key] !== "string").map((key) => `${path}.data.${key} must be a string`),
    ...keys
      .filter((key) => Object.hasOwn(data, `_${key}`) && !key.startsWith("_"))
      .map((key) => `${path}.data has both ${key} and _${key}`),
  ];
}

function privateKeyOf(keys: Fields | undefined, publicKey: string, complain: Complain): Uint8Array {
  const hint = `The Secret ejson-keys in the target namespace must hold the private key under the key ${publicKey}.`;
  const refusal = (message: string): Refusal => new Refusal(complain(message, hint));
  if (!keys) throw refusal("There is no Secret ejson-keys to decrypt with");
  const stored = textAt(keys, publicKey);
  if (stored === undefined) throw refusal("The Secret ejson-keys has no private key for this file");
  const hex = Buffer.from(stored, "base64").toString().trim();
  if (!/^[\da-f]{64}$/i.test(hex)) throw refusal("The private key in the Secret ejson-keys is not 64 hex digits");
  const privateKey = Buffer.from(hex, "hex");
  if (!Buffer.from(publicKey, "hex").equals(nacl.box.keyPair.fromSecretKey(privateKey).publicKey)) {
    throw refusal("The private key in the Secret ejson-keys is not the one for this file's _public_key");
  }
  return privateKey;
}

function open(boxed: string, privateKey: Uint8Array): Uint8Array | null {
  const [sender, nonce, box] = (BOXED.exec(boxed)?.slice(1) ?? []).map((part) => Buffer.from(part, "base64"));
  return sender && nonce && box ? nacl.box.open(box, nonce, sender, privateKey) : null;
}

/** One Secret for each entry of `kubernetes_secrets`. Throws a Refusal with all that is wrong. */
export async function decryptSecrets(
  { value, source }: Document,
  readKeys: () => Promise<Record<string, string> | undefined>,
  report: Report,
): Promise<Document[]> {
  const complain: Complain = (message, hint) => ({ code: "invalid-ejson", source, message, ...(hint && { hint }) });
  const publicKey = textAt(value, "_public_key") ?? "";
  const secrets = Object.entries(fieldsAt(value, "kubernetes_secrets"));
  refuseIfAny([
    ...(/^[\da-f]{64}$/i.test(publicKey) ? [] : [complain("_public_key must be 64 hex digits")]),
    ...(isFields(at(value, "kubernetes_secrets") ?? {})
      ? []
      : [complain("kubernetes_secrets must map names to Secrets")]),
    ...secrets.flatMap(([name, secret]) => shapeProblems(name, secret)).map((message) => complain(message)),
    ...unencryptedPaths(value, "").map((path) =>
      complain(`${path} is not encrypted`, "Run `ejson encrypt` on the file."),
    ),
  ]);
  if (secrets.length === 0) {
    report.warnings.push({ code: "ignored-input", source, message: "The file has no kubernetes_secrets" });
    return [];
  }
  const privateKey = privateKeyOf(await readKeys(), publicKey, complain);
  const damaged: Problem[] = [];
  const documents = secrets.map(([name, secret]) => {
    const data = Object.entries(fieldsAt(secret, "data")).map(([key, text]) => {
      const bytes = key.startsWith("_") ? Buffer.from(String(text)) : open(String(text), privateKey);
      const hint = "It is damaged, or was encrypted for another key. Write it again and run `ejson encrypt`.";
      if (!bytes) damaged.push(complain(`kubernetes_secrets.${name}.data.${key} cannot be decrypted`, hint));
      return [key.replace(/^_/, ""), Buffer.from(bytes ?? []).toString("base64")];
    });
    const head = { apiVersion: "v1", kind: "Secret", metadata: { name, labels: { name } } };
    return { value: { ...head, type: at(secret, "_type"), data: Object.fromEntries(data) }, source };
  });
  refuseIfAny(damaged);
  return documents;
}
