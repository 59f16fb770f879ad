// A TLS proxy on loopback, in front of the real API server. It records each request, and injects faults by rule.
import { randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import http2, { type Http2ServerRequest, type Http2ServerResponse, type Http2Session } from "node:http2";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { capture } from "../../rig/shell.ts";
import { listen, type Relay, startRelay } from "./fault-relay.ts";
import { type Fault, faultRules, type Match, type Rule, type Seen, type Stop } from "./fault-rules.ts";

export { type Fault, QUOTA_CONFLICT, type Rule, type Seen } from "./fault-rules.ts";

export type FaultProxyOptions = {
  seed?: number;
  /** Offer HTTP/1.1 only. */
  http1?: boolean;
  /** Serve the API under a path such as `/k8s/clusters/one`. */
  prefix?: string;
  maxStreams?: number;
};

export type FaultProxy = Pick<Relay, "port" | "connections" | "silence" | "outage"> & {
  /** The path of a kubeconfig with the same context name and rights as the one given. It uses `tokenFile`. */
  kubeconfig: string;
  /** Files. The certificate is its own authority, is also accepted from a client, and names `api.invalid` too. */
  files: { certificate: string; key: string; token: string };
  requests: Seen[];
  /** The first rule that hits a request decides. Returns the way to take the rule out. */
  inject: (rule: Rule) => () => void;
  /** Changes each request's query, headers or body before it is passed on. */
  rewrite: (change: (request: Seen) => unknown) => void;
  /** Keeps matching requests from the server until `release`. `arrived` resolves with the first. */
  hold: (when: Match) => { arrived: Promise<Seen>; release: () => void };
  /** Awaited after each write that the server stored, before the client hears of it. `count` starts at 1. */
  afterWrite: (hook: (request: Seen, count: number) => unknown) => void;
  /** Stops the watches and followed logs that are open now. */
  stopStreams: (how: Stop) => void;
  openStreams: () => number;
  goAway: () => void;
  /** The token is refused from now on, and a new one is put in its file, unless `renew` is false. */
  expireToken: (renew?: boolean) => void;
  close: () => void;
};

const NOT_PASSED_ON = /^(:.*|host|connection|keep-alive|transfer-encoding|content-length|authorization)$/;
const EXPIRED = { type: "ERROR", object: { kind: "Status", code: 410, reason: "Expired", message: "too old" } };

function passedOn(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_PASSED_ON.test(name)));
}

async function makeCertificate({ certificate, key }: FaultProxy["files"]): Promise<{ cert: Buffer; key: Buffer }> {
  const kind = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=fault-proxy";
  const names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:api.invalid"];
  await capture("openssl", [...kind.split(" "), ...names, "-keyout", key, "-out", certificate]);
  return { cert: readFileSync(certificate), key: readFileSync(key) };
}

/** `upstream` is a kubeconfig in the rig's form, such as `options.kubeconfig` or one from `kubeconfigFor`. */
export async function startFaultProxy(upstream: string, options: FaultProxyOptions = {}): Promise<FaultProxy> {
  const { seed = 1, http1, prefix = "", maxStreams = 250 } = options;
  const config = JSON.parse(readFileSync(upstream, "utf8"));
  const [{ cluster }, { user }] = [config.clusters[0], config.users[0]];
  const pem = (data?: string): Buffer | undefined => (data ? Buffer.from(data, "base64") : undefined);
  const agent = new https.Agent({
    keepAlive: true,
    ca: pem(cluster["certificate-authority-data"]),
    cert: pem(user["client-certificate-data"]),
    key: pem(user["client-key-data"]),
    servername: cluster["tls-server-name"],
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
  });
  const folder = mkdtempSync(join(tmpdir(), "tiderun-proxy-"));
  const files = { certificate: join(folder, "tls.crt"), key: join(folder, "tls.key"), token: join(folder, "token") };
  const identity = await makeCertificate(files);

  const requests: Seen[] = [];
  const { inject, faultFor } = faultRules(seed);
  const steps = new Set<(request: Seen) => unknown>();
  const hooks: Parameters<FaultProxy["afterWrite"]>[0][] = [];
  const streams = new Set<(how: Stop) => void>();
  const sessions = new Set<Http2Session>();
  let [token, writes] = ["", 0];

  function expireToken(renew = true): void {
    token = randomUUID();
    if (!renew) return;
    writeFileSync(`${files.token}.new`, `${token}\n`);
    renameSync(`${files.token}.new`, files.token);
  }

  async function forward(seen: Seen): Promise<IncomingMessage> {
    const headers = {
      ...passedOn(seen.headers),
      "content-length": Buffer.byteLength(seen.body),
      ...(user.token && { authorization: `Bearer ${user.token}` }),
    };
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      https
        .request(
          `${cluster.server}${seen.path}?${seen.query.toString()}`,
          { method: seen.method, agent, headers },
          resolve,
        )
        .on("error", reject)
        .end(seen.body);
    });
    reply.on("error", () => {});
    seen.served = reply.statusCode!;
    if (seen.write && reply.statusCode! < 300) {
      const count = ++writes;
      for (const hook of hooks) await hook(seen, count);
    }
    return reply;
  }

  async function serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    let abandoned = false;
    response.on("close", () => (abandoned = true));
    const [path = "", search] = request.url.slice(prefix.length).split("?");
    const query = new URLSearchParams(search);
    const { method, headers } = request;
    const write = method !== "GET" && !query.has("dryRun") && !path.endsWith("reviews");
    const body = (await buffer(request)).toString();
    const seen: Seen = { method, path, query, headers: { ...headers }, body, write, watch: query.has("watch") };
    requests.push(seen);
    const answer = ({
      status,
      retryAfter,
      message = "injected",
      ...rest
    }: Extract<Fault, { status: number }>): void => {
      seen.status = status;
      response.writeHead(status, {
        "content-type": "application/json",
        ...(retryAfter && { "retry-after": String(retryAfter) }),
      });
      response.end(JSON.stringify({ kind: "Status", apiVersion: "v1", code: status, message, ...rest }));
    };

    if (!request.url.startsWith(`${prefix}/`)) return void response.writeHead(404).end("<html>Not Found</html>");
    const known = headers.authorization === `Bearer ${token}` || (request.socket as TLSSocket).authorized;
    if (!known) return answer({ status: 401, reason: "Unauthorized" });
    for (const step of steps) await step(seen);
    if (abandoned) return;
    const fault = (seen.fault = faultFor(seen));
    const refusal = typeof fault === "object" && "status" in fault ? fault : undefined;
    if (fault === "lose-reply" || refusal?.stored) (await forward(seen)).destroy();
    if (refusal) return answer(refusal);
    if (typeof fault === "string") return reset(response);

    const reply = await forward(seen);
    if (abandoned) return void reply.destroy();
    seen.status = reply.statusCode!;
    response.writeHead(seen.status, passedOn(reply.headers));
    response.on("close", () => reply.destroy());
    reply.on("error", () => reset(response));
    if (seen.status !== 200 || !(seen.watch || query.has("follow"))) return void reply.pipe(response);
    relayStream(reply, response, fault && "stop" in fault ? fault : undefined);
  }

  function relayStream(
    reply: IncomingMessage,
    response: Http2ServerResponse,
    planned?: { stop: Stop; after: number },
  ): void {
    const stop = (how: Stop): void => {
      streams.delete(stop);
      reply.unpipe(response);
      if (how === "cut") reset(response);
      else response.end(how === "expire" ? `${JSON.stringify(EXPIRED)}\n` : "");
    };
    const timer = planned && setTimeout(() => stop(planned.stop), planned.after);
    const forget = (): void => {
      clearTimeout(timer);
      streams.delete(stop);
    };
    streams.add(stop);
    response.on("close", forget);
    reply.on("end", forget);
    // HTTP/1.1 would keep the headers back until the first event.
    if (http1) response.write("");
    reply.pipe(response);
  }

  function reset(response: Http2ServerResponse): void {
    response.destroy(new Error("injected reset"));
  }

  const handle = (request: Http2ServerRequest, response: Http2ServerResponse): void => {
    response.on("error", () => {});
    serve(request, response).catch(() => reset(response));
  };
  const tls = { ...identity, ca: identity.cert, requestCert: true, rejectUnauthorized: false };
  const server = http1
    ? https.createServer(tls, handle as never)
    : http2.createSecureServer(
        { ...tls, maxSessionMemory: 1024, settings: { maxConcurrentStreams: maxStreams } },
        handle,
      );
  server.on("session", (session: Http2Session) => sessions.add(session.on("close", () => sessions.delete(session))));
  const relay = await startRelay(await listen(server));

  expireToken();
  const kubeconfig = join(folder, "kubeconfig");
  const front = { server: `https://127.0.0.1:${relay.port}${prefix}`, "certificate-authority": files.certificate };
  const clusters = [{ name: config.clusters[0].name, cluster: front }];
  const users = [{ name: config.users[0].name, user: { tokenFile: files.token } }];
  writeFileSync(kubeconfig, JSON.stringify({ ...config, clusters, users }));

  return {
    ...relay,
    kubeconfig,
    files,
    requests,
    inject,
    rewrite: (change) => void steps.add(change),
    hold(when) {
      let arrive: (request: Seen) => void;
      let open = (): void => {};
      const arrived = new Promise<Seen>((resolve) => (arrive = resolve));
      const released = new Promise<void>((resolve) => (open = resolve));
      steps.add((request) => {
        if (!when(request)) return undefined;
        arrive(request);
        return released;
      });
      return { arrived, release: open };
    },
    afterWrite: (hook) => void hooks.push(hook),
    stopStreams: (how) => streams.forEach((stop) => stop(how)),
    openStreams: () => streams.size,
    goAway: () => sessions.forEach((session) => session.close()),
    expireToken,
    close() {
      relay.close();
      server.close();
      agent.destroy();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
