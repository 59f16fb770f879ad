import { isKind } from "../../model/kinds.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import type { Redactor } from "../../model/redact.ts";
import { encryptedTest } from "../../plan/mask-object.ts";

/** Secrets are left out, not masked, so that a mask can never be applied. So is whatever holds a generated or encrypted value. */
export function withoutSecrets(
  objects: readonly KubeObject[],
  generated: Readonly<Record<string, string>> | undefined,
  redactor: Redactor,
): { manifests: KubeObject[]; omitted: string[] } {
  const values = Object.values(generated ?? {});
  const holdsValue = (value: unknown): boolean =>
    typeof value === "string"
      ? values.some((secret) => value.includes(secret))
      : typeof value === "object" && value !== null && Object.values(value).some(holdsValue);
  const holdsEncrypted = encryptedTest(redactor);
  const isSecret = (object: KubeObject): boolean =>
    isKind(object, "Secret") || (values.length > 0 && holdsValue(object)) || holdsEncrypted(object);
  return { manifests: objects.filter((object) => !isSecret(object)), omitted: objects.filter(isSecret).map(nameOf) };
}
