import { readFile } from "node:fs/promises";
import { Unreachable } from "../model/problem.ts";
import { textAt } from "../util/data.ts";
import { createCredentialCache, type CredentialCache, type Issued } from "./credential-cache.ts";
import { execPlugin } from "./exec-plugin.ts";
import { badKubeconfig } from "./kubeconfig.ts";
import type { ClientCertificate, ResolvedContext } from "./resolve-context.ts";

export type Credential = { authorization?: string; certificate?: ClientCertificate; expiresAt?: number };

export type Credentials = {
  /** The credential to use now. Parallel callers share one run of a plugin. */
  current: () => Promise<Credential>;
  /** Drops a rejected credential, so that `current` fetches a new one. It does nothing if that has happened already. */
  discard: (rejected: Credential) => void;
  fromPlugin: boolean;
};

/** How long a token from a file is cached. The kubelet replaces a pod's token minutes before it expires. */
const TOKEN_FILE_LIFE = 60_000;

/** Opens the user's credentials, and starts any exec plugin at once. */
export async function openCredentials(
  resolved: ResolvedContext,
  env: NodeJS.ProcessEnv,
  closed: AbortSignal,
  cache: CredentialCache = createCredentialCache(),
): Promise<Credentials> {
  const { user, certificate } = resolved;
  // As with kubectl, a credential that is written down wins over a plugin.
  const exec = user.token || user.tokenFile || user.username || certificate ? undefined : user.exec;
  const plugin = exec && execPlugin(exec, resolved, env);
  let issued: Issued | undefined;
  let lastRejected: Issued | undefined;
  const obtain = async (): Promise<Credential> => {
    if (!plugin) return writtenCredential(resolved);
    issued = await cache.obtain(plugin, { signal: closed, rejected: lastRejected });
    const { token, ...rest } = issued;
    return { ...rest, authorization: bearer(token) };
  };

  let cached = plugin ? undefined : await obtain();
  let pending = plugin ? obtain() : undefined;
  // The rejection is ignored here, because the first request awaits the same promise and reports it.
  pending?.catch(() => {});

  async function current(): Promise<Credential> {
    if (cached && Date.now() < (cached.expiresAt ?? Infinity)) return cached;
    const awaited = (pending ??= obtain());
    try {
      return (cached = await awaited);
    } catch (error) {
      // The error becomes `Unreachable`. A Refusal would say that nothing was written, which may no longer be true.
      if (error instanceof Unreachable || !(error instanceof Error)) throw error;
      throw new Unreachable({ code: "credentials", message: error.message });
    } finally {
      if (pending === awaited) pending = undefined;
    }
  }

  return {
    current,
    discard: (rejected) => {
      if (cached !== rejected) return;
      cached = undefined;
      lastRejected = issued;
    },
    fromPlugin: Boolean(plugin),
  };
}

async function writtenCredential({ user, certificate }: ResolvedContext): Promise<Credential> {
  if (user.tokenFile) {
    const token = await readFile(user.tokenFile, "utf8").catch((error: unknown) => {
      if (user.token) return user.token;
      throw badKubeconfig(`the user's token file cannot be read (${textAt(error, "code")})`, "Check tokenFile.");
    });
    return { authorization: bearer(token), certificate, expiresAt: Date.now() + TOKEN_FILE_LIFE };
  }
  if (user.username && !user.token) {
    return {
      authorization: `Basic ${Buffer.from(`${user.username}:${user.password}`).toString("base64")}`,
      certificate,
    };
  }
  const provider = user["auth-provider"];
  const token = user.token || provider?.config["id-token"];
  if (provider && !token) {
    throw badKubeconfig(`the auth-provider "${provider.name}" is not supported`, "Use its exec plugin instead.");
  }
  return { authorization: bearer(token), certificate };
}

function bearer(token: string | undefined): string | undefined {
  const trimmed = token?.trim();
  if (!trimmed) return undefined;
  if (/^[ -~]+$/.test(trimmed)) return `Bearer ${trimmed}`;
  throw badKubeconfig("the token has a line break, or another character that a header cannot hold");
}
