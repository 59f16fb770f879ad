import { resolve } from "node:path";
import { Refusal } from "../model/problem.ts";
import { isFolder } from "./folder.ts";
import { kustomizationIn } from "./kustomize-origins.ts";
import { execProgram } from "./program.ts";
import { decodeText } from "./text.ts";

/** Kustomize's error, cut where a quotation starts. It goes on to quote objects and a secretGenerator's literals. */
function causeOf(stderr: string): string {
  const error = /^error: (.*)/im.exec(stderr)?.[1] ?? "it gave no reason";
  const quotation = error.search(/[[{`]|(?<=anchor |literal source |invalid map key: |decode )/);
  return quotation < 0 ? error : `${error.slice(0, quotation).trimEnd()} …`;
}

/** The YAML that `kustomize build`, or else `kubectl kustomize`, prints for a folder. */
export async function buildKustomization(folder: string, signal?: AbortSignal): Promise<string> {
  const source = folder;
  if (!(await isFolder(folder))) {
    const hint = "-k takes the folder that holds kustomization.yaml.";
    throw new Refusal({ code: "unreadable-input", source, message: "There is no such folder", hint });
  }
  for (const command of [
    ["kustomize", "build"],
    ["kubectl", "kustomize"],
  ] as const) {
    // The path is made absolute, so that it cannot be taken for a flag or a repository.
    const finished = await execProgram([...command, resolve(folder)], { name: folder, signal });
    if (!finished) continue;
    if (finished.succeeded) return decodeText(finished.stdout, folder);
    const message = `${command.join(" ")} failed: ${causeOf(finished.stderr)}`;
    const hint = `Run \`${command.join(" ")} ${folder}\` to see all that it says.`;
    throw new Refusal({ code: "template-error", source: kustomizationIn(folder), message, hint });
  }
  const message = "-k needs kustomize or kubectl, and neither is on PATH";
  throw new Refusal({ code: "missing-program", source, message, hint: "Install one of them." });
}
