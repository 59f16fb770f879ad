import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { capture, until } from "./shell.ts";

export const REGISTRY = "localhost:5000";
export const SANDBOX_IMAGE = `${REGISTRY}/sandbox:1`;

const OCI = "application/vnd.oci.image";
const SLEEP = "sleep 2147483647";

function webServer(version: string): object {
  const script = `echo ${version} >/www/index.html; httpd -h /www -p 8080; echo serving ${version}`;
  return { Cmd: ["sh", "-c", `trap exit INT TERM; ${script}; ${SLEEP} & wait`], ExposedPorts: { "8080/tcp": {} } };
}

const IMAGES: [repository: string, tag: string, config: object][] = [
  ["sandbox", "1", { Cmd: SLEEP.split(" ") }],
  ["library/busybox", "1.36", { Cmd: ["sh"] }],
  ["library/busybox", "1.37", { Cmd: ["sh"] }],
  ["library/busybox", "latest", { Cmd: ["sh"] }],
  ["library/web", "v1", webServer("v1")],
  ["library/web", "v2", webServer("v2")],
  ["library/web", "v3", webServer("v3")],
];

/** Every image is the same single layer: Debian's static busybox. */
async function busyboxLayer(scratch: string): Promise<Buffer> {
  const root = join(scratch, "layer");
  for (const [folder, mode] of Object.entries({ bin: 0o755, etc: 0o755, tmp: 0o1777, www: 0o1777, ".": 0o755 })) {
    mkdirSync(join(root, folder), { recursive: true });
    chmodSync(join(root, folder), mode);
  }
  copyFileSync("/bin/busybox", join(root, "bin/busybox"));
  for (const applet of (await capture("/bin/busybox", ["--list"])).trim().split("\n")) {
    if (applet !== "busybox") symlinkSync("busybox", join(root, "bin", applet));
  }
  await capture("tar", ["-cf", `${root}.tar`, "-C", root, "."]);
  return readFileSync(`${root}.tar`);
}

async function call(method: string, url: string, body?: Buffer | string, type?: string): Promise<Response> {
  const headers = { "content-type": type ?? "application/octet-stream" };
  const reply = await fetch(new URL(url, `http://${REGISTRY}`), { method, body, headers });
  if (!reply.ok) throw new Error(`${method} ${url}: ${reply.status} ${await reply.text()}`);
  return reply;
}

async function upload(repository: string, content: Buffer): Promise<{ digest: string; size: number }> {
  const digest = `sha256:${createHash("sha256").update(content).digest("hex")}`;
  const { headers } = await call("POST", `/v2/${repository}/blobs/uploads/`);
  await call("PUT", `${headers.get("location")}&digest=${digest}`, content);
  return { digest, size: content.length };
}

export async function pushImages(scratch: string): Promise<void> {
  const tar = await busyboxLayer(scratch);
  await until(() => call("GET", "/v2/"), { what: "the image registry" });
  for (const [repository, tag, config] of IMAGES) {
    const layer = await upload(repository, tar);
    const image = {
      os: "linux",
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      config: { Env: ["PATH=/bin"], ...config },
      rootfs: { type: "layers", diff_ids: [layer.digest] },
    };
    const manifest = {
      schemaVersion: 2,
      mediaType: `${OCI}.manifest.v1+json`,
      config: { mediaType: `${OCI}.config.v1+json`, ...(await upload(repository, Buffer.from(JSON.stringify(image)))) },
      layers: [{ mediaType: `${OCI}.layer.v1.tar`, ...layer }],
    };
    await call("PUT", `/v2/${repository}/manifests/${tag}`, JSON.stringify(manifest), manifest.mediaType);
  }
}
