// Secrets that hold a service account's token. The token controller fills one in, or deletes it if there is no account.
import { isKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { textAt } from "../util/data.ts";
import type { Cause, HealthContext, Health } from "./types.ts";

const TOKEN_WAIT = 30_000;

export function isTokenSecret(object: KubeObject): boolean {
  return isKind(object, "Secret") && object.type === "kubernetes.io/service-account-token";
}

export function tokenSecretHealth(secret: KubeObject, { settings }: HealthContext): Health {
  if (textAt(secret, "data", "token")) return { state: "ready", detail: "it holds a token" };
  const health: Health = { state: "unverified", detail: "no controller has put a token in it" };
  return {
    state: "waiting",
    detail: "waiting for its token",
    fallback: { after: settings.timeout ?? TOKEN_WAIT, health },
  };
}

export function deletedTokenCause({ metadata }: KubeObject): Cause {
  const account = metadata.annotations?.["kubernetes.io/service-account.name"];
  return {
    code: "missing-reference",
    message: `it was deleted, as a token is when its account does not exist: ServiceAccount "${account}"`,
    hint: "Add the account to the manifests, or correct the annotation kubernetes.io/service-account.name.",
  };
}
