// A real docker-registry on loopback, and images to put in it. The images have a config and no layers.
import { createHash, randomUUID, sign, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { capture, until } from "../../rig/shell.ts";
import { launch } from "./process.ts";

export type Listening = { host: string; stop: () => void };
export type Descriptor = { mediaType: string; digest: string; size: number };
export type Certificate = { certificate: string; key: string };

export const FORMATS = {
  oci: {
    config: "application/vnd.oci.image.config.v1+json",
    manifest: "application/vnd.oci.image.manifest.v1+json",
    index: "application/vnd.oci.image.index.v1+json",
  },
  docker: {
    config: "application/vnd.docker.container.image.v1+json",
    manifest: "application/vnd.docker.distribution.manifest.v2+json",
    index: "application/vnd.docker.distribution.manifest.list.v2+json",
  },
};

export async function serve(listener: RequestListener): Promise<Listening> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, stop: () => void server.close() };
}

/** Registries that are given the same folder have the same images. `settings` are sections of its config. */
export async function startRegistry(
  folder: string,
  { http, ...settings }: { http?: object; auth?: object } = {},
): Promise<Listening> {
  mkdirSync(join(folder, "storage"), { recursive: true });
  const storage = { filesystem: { rootdirectory: join(folder, "storage") } };
  // Another process may take the port before the registry does, and then the registry exits.
  return until(async () => {
    const { host, stop } = await serve(() => {});
    stop();
    const path = join(folder, `${randomUUID()}.yml`);
    writeFileSync(path, JSON.stringify({ version: "0.1", storage, http: { addr: host, ...http }, ...settings }));
    const registry = launch("docker-registry", ["serve", path]);
    await registry.printed("listening on");
    await until(async () => {
      const socket = connect(Number(host.split(":")[1]), "127.0.0.1");
      await once(socket, "connect");
      return socket.destroy();
    });
    return { host, stop: () => registry.signal("SIGKILL") };
  });
}

async function put(url: string, mediaType: string, body: string, type = mediaType): Promise<Descriptor> {
  const digest = `sha256:${createHash("sha256").update(body).digest("hex")}`;
  const reply = await fetch(url.replace("DIGEST", digest), { method: "PUT", body, headers: { "content-type": type } });
  if (!reply.ok) throw new Error(`${url}: ${await reply.text()}`);
  return { mediaType, digest, size: body.length };
}

/** `name` is `repository:tag`. */
export async function pushImage(
  host: string,
  name: string,
  ports: string[],
  format = FORMATS.oci,
): Promise<Descriptor> {
  const [repository, tag] = name.split(":");
  const base = `http://${host}/v2/${repository}`;
  const upload = (await fetch(`${base}/blobs/uploads/`, { method: "POST" })).headers.get("location");
  const image = { os: "linux", config: { ExposedPorts: Object.fromEntries(ports.map((port) => [port, {}])) } };
  const config = await put(`${upload}&digest=DIGEST`, format.config, JSON.stringify(image), "application/octet-stream");
  const manifest = { schemaVersion: 2, mediaType: format.manifest, config, layers: [] };
  return put(`${base}/manifests/${tag}`, format.manifest, JSON.stringify(manifest));
}

/** `platforms` has the ports of the image for each `os/architecture`. */
export async function pushIndex(
  host: string,
  name: string,
  platforms: Record<string, string[]>,
  format = FORMATS.oci,
): Promise<void> {
  const [repository, tag] = name.split(":");
  const manifests = [];
  for (const [platform, ports] of Object.entries(platforms)) {
    const [os, architecture] = platform.split("/");
    const image = await pushImage(host, `${name}-${architecture}`, ports, format);
    manifests.push({ ...image, platform: { os, architecture } });
  }
  const index = { schemaVersion: 2, mediaType: format.index, manifests };
  await put(`http://${host}/v2/${repository}/manifests/${tag}`, format.index, JSON.stringify(index));
}

/** Self-signed, for 127.0.0.1. It serves for TLS and for signing tokens. */
export async function makeCertificate(folder: string): Promise<Certificate> {
  const paths = { certificate: join(folder, "registry.crt"), key: join(folder, "registry.key") };
  const kind = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=registry -addext subjectAltName=IP:127.0.0.1";
  await capture("openssl", [...kind.split(" "), "-keyout", paths.key, "-out", paths.certificate]);
  return paths;
}

/** A token that a registry with the issuer and service `test` accepts. Without a repository it grants nothing. */
export function tokenFor({ certificate, key }: Certificate, repository?: string): string {
  const x5c = [new X509Certificate(readFileSync(certificate)).raw.toString("base64")];
  const now = Math.floor(Date.now() / 1000);
  const access = repository ? [{ type: "repository", name: repository, actions: ["pull"] }] : [];
  const signed = [
    { typ: "JWT", alg: "RS256", x5c },
    { iss: "test", aud: "test", sub: "ada", nbf: now - 60, exp: now + 3600, access },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${sign("sha256", Buffer.from(signed), readFileSync(key)).toString("base64url")}`;
}
