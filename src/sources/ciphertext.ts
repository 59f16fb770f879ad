// Recognises what SOPS has encrypted, so that it is decrypted or refused, and never applied as it is.
import type { Problem } from "../model/problem.ts";
import { at, fieldsAt, isFields, textAt } from "../util/data.ts";

const CIPHERTEXT = /ENC\[AES256_GCM,data:[^,\s]*,iv:/;

/** Whether the object is marked for something in the cluster to decrypt. */
function keepsCiphertext(value: unknown): boolean {
  return at(value, "metadata", "annotations", "tiderun.dev/sops") === "keep";
}

/** Whether a document has the metadata that SOPS adds to what it encrypts. */
export function isEncrypted(value: unknown): boolean {
  return at(value, "sops", "mac") !== undefined && !keepsCiphertext(value);
}

function pathToCiphertext(value: unknown): string[] | undefined {
  if (typeof value === "string") return CIPHERTEXT.test(value) ? [] : undefined;
  if (!isFields(value) && !Array.isArray(value)) return undefined;
  for (const [key, child] of Object.entries(value)) {
    const path = pathToCiphertext(child);
    if (path) return [key, ...path];
  }
  return undefined;
}

/** A Secret's keys that hold ciphertext in base64, as kustomize's secretGenerator makes of an encrypted file. */
function encodedCiphertext(value: unknown): string[] | undefined {
  const data = textAt(value, "kind") === "Secret" ? fieldsAt(value, "data") : {};
  const key = Object.keys(data).find((one) => CIPHERTEXT.test(Buffer.from(String(data[one]), "base64").toString()));
  return key === undefined ? undefined : ["data", key];
}

export function ciphertextProblem(value: unknown, source: string | undefined): Problem | undefined {
  if (keepsCiphertext(value)) return undefined;
  const path = pathToCiphertext(value) ?? encodedCiphertext(value);
  if (!path && !isEncrypted(value)) return undefined;
  return {
    code: "invalid-manifest",
    source,
    message: `${path?.join(".") || "The document"} is still encrypted with SOPS`,
    hint: "A whole file is decrypted when -f or --values names it, but not inside a kustomization, a chart or a pipe. If something in the cluster decrypts it, annotate the object tiderun.dev/sops: keep.",
  };
}
