// What the tests of krane's command line share.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import nacl from "tweetnacl";
import type { Finished, RunOptions, Running } from "./process.ts";
import { type Manifests, type Sandbox, toYaml } from "./sandbox.ts";

export type Krane = {
  /** The namespace and the context follow the command. */
  start: (command: string, flags: string[], options?: RunOptions) => Running;
  run: (command: string, flags: string[], options?: RunOptions) => Promise<Finished>;
  deploy: (manifests: Manifests, ...flags: string[]) => Promise<Finished>;
};

export function kraneIn(sandbox: Sandbox): Krane {
  const start: Krane["start"] = (command, flags, options) => {
    const place = [...(command === "global-deploy" ? [] : [sandbox.namespace]), sandbox.options.context];
    return sandbox.start(["krane", command, ...place, ...flags], { ...options, bare: true });
  };
  return {
    start,
    run: (...args) => start(...args).exited,
    deploy: (manifests, ...flags) => start("deploy", ["-f", "-", ...flags], { input: toYaml(manifests) }).exited,
  };
}

const pair = nacl.box.keyPair();
const base64 = (bytes: Uint8Array | string): string => Buffer.from(bytes).toString("base64");
const PUBLIC_KEY = Buffer.from(pair.publicKey).toString("hex");

export function ejsonKeys(privateKey = pair.secretKey): object {
  const data = { [PUBLIC_KEY]: base64(`${Buffer.from(privateKey).toString("hex")}\n`) };
  return { apiVersion: "v1", kind: "Secret", metadata: { name: "ejson-keys" }, data };
}

export function encrypted(text: string): string {
  const [sender, nonce] = [nacl.box.keyPair(), nacl.randomBytes(24)];
  const box = nacl.box(Buffer.from(text), nonce, pair.publicKey, sender.secretKey);
  return `EJ[1:${[sender.publicKey, nonce, box].map(base64).join(":")}]`;
}

/** A secrets.ejson with the Secret `database`, or with none. */
export function ejsonWith(data?: Record<string, string>): string {
  return JSON.stringify({
    _public_key: PUBLIC_KEY,
    kubernetes_secrets: data ? { database: { _type: "Opaque", data } } : {},
  });
}

/** A StatsD server on loopback. */
export async function listenForMetrics(): Promise<{
  env: Record<string, string>;
  received: string[];
  close: () => void;
}> {
  const received: string[] = [];
  const socket = createSocket("udp4", (message) => received.push(message.toString())).unref();
  await once(socket.bind(0, "127.0.0.1"), "listening");
  return { env: { STATSD_ADDR: `127.0.0.1:${socket.address().port}` }, received, close: () => socket.close() };
}
