// The client.authentication.k8s.io protocol. What a plugin prints on stdout is secret, and is never quoted.
import { spawn } from "node:child_process";
import { isatty } from "node:tty";
import { CORE_SCHEMA, load } from "js-yaml";
import { Unreachable } from "../model/problem.ts";
import { isFields, textAt } from "../util/data.ts";
import { onAbort } from "./abort.ts";
import type { Issued, PluginInvocation } from "./credential-cache.ts";
import { badKubeconfig, type ExecEntry } from "./kubeconfig.ts";
import type { ResolvedContext } from "./resolve-context.ts";

const VERSIONS = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
const MAX_OUTPUT = 2 ** 20;
/** How long to use a credential that arrives expired, so that a wrong clock does not cost a run for each request. */
const EXPIRED_LIFE = 10_000;

/** Checks a plugin's kubeconfig entry, and says how to run it. */
export function execPlugin(exec: ExecEntry, resolved: ResolvedContext, outerEnv: NodeJS.ProcessEnv): PluginInvocation {
  if (!exec.command) throw badKubeconfig("the user's exec plugin has no command");
  if (!VERSIONS.includes(exec.apiVersion)) {
    throw badKubeconfig(
      `the exec plugin's apiVersion must be ${VERSIONS.join(" or ")}`,
      "Generate the kubeconfig again.",
    );
  }
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  if (exec.interactiveMode === "Always" && !interactive) {
    throw failure(exec, "needs a terminal", "Run this in a terminal, or use a credential that needs no login.");
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(resolved) : undefined };
  const env = {
    ...outerEnv,
    ...Object.fromEntries(exec.env.map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec }),
  };
  return {
    key: JSON.stringify([exec.command, exec.args, Object.entries(env).toSorted(([a], [b]) => (a < b ? -1 : 1))]),
    mayPrompt: interactive,
    run: async (signal) => parseOutput(exec, await run(exec, { env, interactive, signal })),
  };
}

function clusterInfo({ cluster, ca }: ResolvedContext): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"] || undefined,
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"] || undefined,
    config: cluster.extensions.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
}

function run(
  exec: ExecEntry,
  { env, interactive, signal }: { env: NodeJS.ProcessEnv; interactive: boolean; signal: AbortSignal },
): Promise<string> {
  return new Promise((resolve, reject) => {
    // The plugin inherits stderr, so that the user sees a login prompt.
    const child = spawn(exec.command, exec.args, {
      env,
      stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    });
    const end = (): void => {
      child.kill();
      child.stdout.destroy();
      child.unref();
    };
    const stop = onAbort(signal, end);
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      output += chunk;
      if (output.length <= MAX_OUTPUT) return;
      reject(failure(exec, "printed more than 1 MiB"));
      end();
    });
    child.on("error", (error) => {
      const hint = exec.installHint.trim() || "Install it, or correct its command in the kubeconfig.";
      reject(failure(exec, `could not be started (${textAt(error, "code")})`, hint));
    });
    child.on("close", (code, killedBy) => {
      stop();
      if (code === 0) resolve(output);
      else
        reject(
          failure(exec, `ended with ${killedBy ?? `exit code ${code}`}`, "See what it printed, and log in again."),
        );
    });
  });
}

/** Parses YAML, of which JSON is a part. The parser's error is dropped, because it quotes the text. */
function documentIn(output: string): unknown {
  try {
    return load(output.trim(), { schema: CORE_SCHEMA, json: true });
  } catch {
    return undefined;
  }
}

function parseOutput(exec: ExecEntry, output: string): Issued {
  const reply = documentIn(output);
  if (!isFields(reply)) throw failure(exec, "did not print an object in JSON or YAML");
  if (textAt(reply, "apiVersion") !== exec.apiVersion) {
    throw failure(
      exec,
      `did not answer in ${exec.apiVersion}`,
      "Update the plugin, or its apiVersion in the kubeconfig.",
    );
  }
  const [token, cert, key, expiry = ""] = [
    "token",
    "clientCertificateData",
    "clientKeyData",
    "expirationTimestamp",
  ].map((field) => textAt(reply, "status", field));
  const certificate = cert && key ? { cert, key } : undefined;
  if (!token && !certificate) throw failure(exec, "gave neither a token nor a certificate with its key");
  const expiresAt = Date.parse(expiry) || Infinity;
  return { token, certificate, expiresAt: expiresAt > Date.now() ? expiresAt : Date.now() + EXPIRED_LIFE };
}

function failure({ command }: ExecEntry, what: string, hint = "Run it by hand to see what is wrong."): Unreachable {
  return new Unreachable({ code: "credentials", message: `the credential plugin ${command} ${what}`, hint });
}
