import { generateKeyPairSync } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { capture } from "./shell.ts";

export const CONTEXT = "tiderun-rig";

/** Writes two authorities, the certificates that they sign, and the key that signs service account tokens. */
export async function writeCertificates(folder: string, env: NodeJS.ProcessEnv): Promise<void> {
  async function certify(name: string, subject: string, issuer?: string, ...extensions: string[]): Promise<void> {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc -keyout ${name}.key`;
    const signer = issuer ? `-CA ${issuer}.crt -CAkey ${issuer}.key` : "";
    const added = [`basicConstraints=critical,CA:${issuer ? "FALSE" : "TRUE"}`, ...extensions];
    const command = `req -x509 -days 365 -subj ${subject} -out ${name}.crt ${key} ${signer}`;
    const args = [...command.trim().split(" "), ...added.flatMap((extension) => ["-addext", extension])];
    await capture("openssl", args, { cwd: folder, env });
  }

  const names = "IP:127.0.0.1,IP:10.96.0.1,DNS:localhost,DNS:kubernetes.default.svc";
  await certify("ca", "/CN=tiderun-rig");
  await certify("api-server", "/CN=api-server", "ca", `subjectAltName=${names}`);
  await certify("admin", "/O=system:masters/CN=admin", "ca");
  await certify("aggregator-ca", "/CN=aggregator-ca");
  await certify("aggregator", "/CN=aggregator", "aggregator-ca");

  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "prime256v1" });
  writeFileSync(join(folder, "tokens.key"), privateKey.export({ type: "sec1", format: "pem" }));
}

export function writeKubeconfig(folder: string, file: string, port: number): void {
  const data = (name: string): string => readFileSync(join(folder, name), "base64");
  const cluster = { server: `https://127.0.0.1:${port}`, "certificate-authority-data": data("ca.crt") };
  const user = { "client-certificate-data": data("admin.crt"), "client-key-data": data("admin.key") };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": CONTEXT,
    contexts: [{ name: CONTEXT, context: { cluster: CONTEXT, user: "admin" } }],
    clusters: [{ name: CONTEXT, cluster }],
    users: [{ name: "admin", user }],
  };
  writeFileSync(join(folder, file), JSON.stringify(config, null, 2), { mode: 0o600 });
}
