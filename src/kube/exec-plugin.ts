// The client.authentication.k8s.io protocol. What a plugin prints on stdout is secret, and is never quoted.
import { spawn } from "node:child_process";
import { isatty } from "node:tty";
import { Unreachable } from "../model/problem.ts";
import { textAt } from "../util/data.ts";
import { onAbort } from "./abort.ts";
import { badKubeconfig, type ExecEntry } from "./kubeconfig.ts";
import type { ClientCertificate, ResolvedContext } from "./resolve-context.ts";

type Issued = { token?: string; certificate?: ClientCertificate; expiresAt?: number };

const VERSIONS = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
const MAX_OUTPUT = 2 ** 20;
/** How long to use a credential that arrives expired, so that a wrong clock does not cost a run for each request. */
const EXPIRED_LIFE = 10_000;

/** Checks a plugin's kubeconfig entry, and returns a function that runs it. */
export function execPlugin(
  exec: ExecEntry,
  resolved: ResolvedContext,
  outerEnv: NodeJS.ProcessEnv,
): (signal: AbortSignal) => Promise<Issued> {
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
  return async (signal) => parseOutput(exec, await run(exec, { env, interactive, signal }));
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

function parseOutput(exec: ExecEntry, output: string): Issued {
  let reply: unknown;
  try {
    reply = JSON.parse(output.trim());
  } catch {
    throw failure(exec, "did not print JSON");
  }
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
