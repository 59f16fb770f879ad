// Front ends on loopback, with certificates of their own, which pass requests on to the real API server.
import { readFileSync } from "node:fs";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import { join } from "node:path";
import type { TLSSocket } from "node:tls";
import { capture } from "../../rig/shell.ts";
import type { Kit } from "./connection.ts";
import { listen } from "./fault-relay.ts";

export type Certificate = { certFile: string; keyFile: string; cert: string; key: string };

/** Makes a certificate, which is its own root unless it has an `issuer`. With `names`, it is no authority. */
export async function certify(
  { folder }: Kit,
  name: string,
  { issuer, names }: { issuer?: Certificate; names?: string } = {},
): Promise<Certificate> {
  const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  await capture("openssl", [
    ...`req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=${name}`.split(" "),
    ...(issuer ? ["-CA", issuer.certFile, "-CAkey", issuer.keyFile] : []),
    ...(names ? ["-addext", `subjectAltName=${names}`] : []),
    "-addext",
    `basicConstraints=critical,CA:${names ? "FALSE" : "TRUE"}`,
    "-keyout",
    keyFile,
    "-out",
    certFile,
  ]);
  return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
}

/** Who a request claimed to be, and which name it asked for. */
export type Caller = { authorization?: string; certificate?: string; serverName?: string };

export type FrontEnd = { url: string; port: number; callers: Caller[] };

/** Answers a request in the API server's place, or returns false to pass it on. */
export type Intercept = (request: IncomingMessage, response: ServerResponse) => unknown;

/** Starts a front end that passes requests on as the cluster's admin. Without `tls` it speaks plain HTTP. */
export async function startFrontEnd(kit: Kit, tls?: https.ServerOptions, intercept?: Intercept): Promise<FrontEnd> {
  const { proxy } = await kit.proxied({ http1: true });
  const upstream = { host: "127.0.0.1", port: proxy.port, ca: readFileSync(proxy.files.certificate), agent: false };
  const authorization = `Bearer ${readFileSync(proxy.files.token, "utf8").trim()}`;
  const callers: Caller[] = [];

  function serve(request: IncomingMessage, response: ServerResponse): void {
    const { method, headers } = request;
    const socket = tls && (request.socket as TLSSocket);
    callers.push({
      authorization: headers.authorization,
      certificate: socket?.getPeerCertificate().subject?.CN as string | undefined,
      serverName: socket?.servername || undefined,
    });
    if (intercept?.(request, response)) return;
    const passed = {
      ...upstream,
      method,
      path: request.url,
      headers: { ...headers, host: "127.0.0.1", authorization },
    };
    const onward = https.request(passed, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      reply.on("error", () => response.destroy()).pipe(response);
    });
    response.on("close", () => onward.destroy());
    request.pipe(onward.on("error", () => response.destroy()));
  }

  const server = tls
    ? https.createServer({ requestCert: true, rejectUnauthorized: false, ...tls }, serve)
    : http.createServer(serve);
  const port = await listen(server);
  kit.later(() => server.close().closeAllConnections());
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${port}`, port, callers };
}
