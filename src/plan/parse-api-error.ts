// Reads the server's refusals of a write.
import type { StatusCause } from "kubernetes-types/meta/v1.js";
import { isKind } from "../model/kinds.ts";
import type { Manifest } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { MASK } from "../model/redact.ts";

export type Rejection = { code: number; message: string; causes: readonly StatusCause[] };

export type Conflict = { manager: string; isApply: boolean; field: string };

export function conflictsIn({ causes }: Rejection): Conflict[] {
  return causes
    .filter(({ reason }) => reason === "FieldManagerConflict")
    .map(({ message = "", field = "" }) => ({
      manager: /conflict with "((?:\\.|[^"\\])*)"/.exec(message)?.[1] ?? "another manager",
      // The server names an API version only for a manager that updated.
      isApply: !/" using /.test(message),
      field,
    }));
}

const IMMUTABLE =
  /immutable|may not change once set|updates to \S+( spec for fields other than| are forbidden)|pod updates may not change|cannot change roleRef|may not be changed in an update|field can not be less than/i;
/** Complaints that come with an immutable change, and are about the old object meeting the new. */
const BYPRODUCT = /`selector` does not match template `labels`|must be '|Required value/;

/** The fields that cannot be changed, when that is all that is wrong. Anything else must never lead to a deletion. */
export function immutableFieldsIn({ code, causes }: Rejection): string[] {
  // An admission policy's denial names no field, whatever its words are.
  const immutable = causes.filter(
    ({ field, message = "" }) => field && IMMUTABLE.test(message.replaceAll(/"(?:\\.|[^"\\])*"/g, "")),
  );
  const isAll = causes.every((cause) => immutable.includes(cause) || BYPRODUCT.test(cause.message ?? ""));
  return code === 422 && isAll ? [...new Set(immutable.map(({ field = "" }) => field))] : [];
}

/** Whether the object has a field that is unknown in the API version under which some manager's fields are recorded. */
export function isVersionGap({ code, message }: Rejection): boolean {
  return code === 500 && message.includes("field not declared in schema") && !message.includes("typed patch object");
}

export function isDeniedByRole({ code, message }: Rejection): boolean {
  return code === 403 && / cannot \w+ resource /.test(message);
}

export function missingNamespaceIn({ code, message }: Rejection): string | undefined {
  return code === 404 ? /^namespaces "([^"]+)" not found/.exec(message)?.[1] : undefined;
}

export function unreachedWebhookIn({ message }: Rejection): string | undefined {
  return /failed calling webhook "([^"]+)"|conversion webhook for (\S+)/.exec(message)?.slice(1).find(Boolean);
}

export function denyingWebhookIn({ message }: Rejection): string | undefined {
  return /admission webhook "([^"]+)" denied the request/.exec(message)?.[1];
}

/** What the server may say for a moment after something that the object needs was stored. */
export function isPremature(rejection: Rejection): boolean {
  return (
    rejection.code === 404 ||
    /serviceaccount "[^"]+" not found|no PriorityClass with name|RuntimeClass "[^"]+" not found|status unknown for quota/.test(
      rejection.message,
    )
  );
}

export function namespaceProblem(namespace: string): Problem {
  return {
    code: "namespace-missing",
    message: `the namespace ${namespace} does not exist`,
    hint: "Check -n, or add --create-namespace.",
  };
}

export function deniedProblem(message: string): Problem {
  return { code: "forbidden", message, hint: "Add that to the account's role." };
}

const LONGEST_MESSAGE = 1500;

function tidied({ object }: Manifest, { code, message, causes }: Rejection): string {
  const complaints = causes.map((cause) => [cause.field, cause.message].filter(Boolean).join(": "));
  const whole = code === 422 && complaints.length > 0 ? complaints.join("; ") : message;
  const text = whole
    .replace(/^.*?failed to create typed patch object \([^)]*\): (errors:\s*)?/s, "")
    .replaceAll("field not declared in schema", "unknown field")
    .replaceAll(/&value\.valueUnstructured\{Value:(.*?)\}(?=$|\n)/g, "$1")
    .replaceAll(/Invalid value: (\{|[\w.]+\{).{200,}\}: /g, "")
    .replaceAll(/\n\s*/g, "; ");
  if (!isKind(object, "Secret"))
    return text.length > LONGEST_MESSAGE ? `${text.slice(0, text.lastIndexOf(" ", LONGEST_MESSAGE))} …` : text;
  // Even a value too short to be masked elsewhere must not be quoted here.
  return text.replaceAll(/(value: )(?:"(?:\\.|[^"\\])*"|[^\s:]+)/g, `$1${MASK}`).replaceAll(/, got [^;]*/g, "");
}

export function rejectionProblem(manifest: Manifest, rejection: Rejection, code: Problem["code"]): Problem {
  const namespace = missingNamespaceIn(rejection);
  if (namespace) return { ...namespaceProblem(namespace), ...locationOf(manifest) };
  const message = tidied(manifest, rejection);
  if (isDeniedByRole(rejection)) return { ...deniedProblem(message), ...locationOf(manifest) };
  let hint: string | undefined;
  if (message.includes("unknown field")) hint = "Check the field's spelling and indentation.";
  else if (message.includes("expected string")) hint = "Put the value in quotes.";
  else if (unreachedWebhookIn(rejection)) hint = "The webhook's server does not answer. Check its pods.";
  return { code, ...locationOf(manifest), message, hint };
}
