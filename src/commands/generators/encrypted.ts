// Keeps what SOPS had encrypted out of a generator's output, which is meant to be saved beside the input.
import type { KubeObject } from "../../model/object.ts";
import { about, refuseIfAny } from "../../model/problem.ts";
import { createRedactor, type Redactor } from "../../model/redact.ts";
import { encryptedTest } from "../../plan/mask-object.ts";
import type { Loaded } from "../../sources/load.ts";

/** Refuses to print an object that holds an encrypted value. Leaving it out would have a deploy of the output prune it. */
export function refuseEncrypted(objects: readonly KubeObject[], redactor: Redactor, hint: string): void {
  const message = "it holds a value that SOPS had encrypted, which would be printed in the clear";
  refuseIfAny(
    objects.filter(encryptedTest(redactor)).map((object) => ({ code: "usage", ...about(object), message, hint })),
  );
}

/** The same for what was made from files. */
export function refuseDecrypted(objects: readonly KubeObject[], { encrypted }: Pick<Loaded, "encrypted">): void {
  const redactor = createRedactor();
  redactor.learnEncrypted(encrypted);
  refuseEncrypted(objects, redactor, "Leave the encrypted files out, or decrypt them yourself with sops.");
}
