// `new` with no --port, against real registries on loopback.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { capture } from "../../rig/shell.ts";
import { type Json, onPath } from "../support/index.ts";
import { launch } from "../support/process.ts";
import * as registries from "../support/registry.ts";

const { FORMATS, pushImage, pushIndex, serve, startRegistry, tokenFor } = registries;
const PASSWORD = "pass:wörd";
const AUTH = Buffer.from(`ada:${PASSWORD}`).toString("base64");

describe.runIf(onPath("docker-registry") && onPath("htpasswd"))("new reads the ports from a registry", () => {
  const folder = mkdtempSync(join(tmpdir(), "tiderun-registry-"));
  const running: registries.Listening[] = [];
  const kept = async (starting: Promise<registries.Listening>) => {
    running.push(await starting);
    return (await starting).host;
  };
  let open: string, basic: string, token: string, secure: string, digest: string;
  let certificate: registries.Certificate;

  beforeAll(async () => {
    certificate = await registries.makeCertificate(folder);
    writeFileSync(join(folder, "htpasswd"), await capture("htpasswd", ["-Bbn", "ada", PASSWORD]));
    const issuer = await kept(
      serve((request, reply) => {
        void text(request).then((body) => {
          const query = new URLSearchParams(body || request.url?.split("?")[1]);
          const { authorization } = request.headers;
          if (authorization && authorization !== `Basic ${AUTH}`) return reply.writeHead(401).end();
          const repository = query.get("scope")?.split(":")[1];
          const mayPull = repository === "public" || authorization || query.get("refresh_token") === "refresh";
          const granted = tokenFor(certificate, mayPull && query.get("service") === "test" ? repository : undefined);
          return reply.end(JSON.stringify(body ? { access_token: granted } : { token: granted }));
        });
      }),
    );
    const tokens = { realm: `http://${issuer}/token`, service: "test", issuer: "test" };
    [open, basic, token, secure] = await Promise.all([
      kept(startRegistry(folder)),
      kept(startRegistry(folder, { auth: { htpasswd: { realm: "test", path: join(folder, "htpasswd") } } })),
      kept(startRegistry(folder, { auth: { token: { ...tokens, rootcertbundle: certificate.certificate } } })),
      kept(startRegistry(folder, { http: { tls: certificate } })),
    ]);
    ({ digest } = await pushImage(open, "team/shop:1", ["8080/tcp"]));
    await pushImage(open, "public:latest", ["80"], FORMATS.docker);
    await pushImage(open, "many:1", ["443/tcp", "53/udp", "80/tcp", "9090/tcp"]);
    await pushImage(open, "worker:1", []);
    await pushImage(open, "chart:1", [], { ...FORMATS.oci, config: "application/vnd.cncf.helm.config.v1+json" });
    await pushIndex(open, "multi:oci", { "unknown/unknown": [], "linux/arm64": ["1000"], "linux/amd64": ["2000"] });
    await pushIndex(open, "multi:docker", { "windows/amd64": ["3000"], "linux/arm64": ["4000"] }, FORMATS.docker);
  }, 120_000);

  afterAll(() => {
    for (const { stop } of running) stop();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });

  /** `helper` is the script of docker-credential-test. */
  async function run(args: string[], { config, helper, env }: { config?: Json; helper?: string; env?: object } = {}) {
    const home = mkdtempSync(join(folder, "docker-"));
    if (config) writeFileSync(join(home, "config.json"), typeof config === "string" ? config : JSON.stringify(config));
    if (helper) writeFileSync(join(home, "docker-credential-test"), `#!/bin/sh\n${helper}`, { mode: 0o755 });
    const own = { DOCKER_CONFIG: home, PATH: home + delimiter + process.env.PATH, KUBECONFIG: join(home, "none") };
    const command = [inject("cli"), "new", ...args, "-o", "json"];
    const { code, stdout, stderr } = await launch(process.execPath, command, { env: { ...own, ...env } }).exited;
    const { manifests, problems } = JSON.parse(stdout);
    const services = manifests.filter(({ kind }: Json) => kind === "Service");
    const ports = services.flatMap(({ spec }: Json) => spec.ports.map(({ port }: Json) => port));
    expect(stdout + stderr).not.toMatch(new RegExp(`${PASSWORD}|${AUTH}`));
    return { code, stderr, manifests, ports, codes: problems.map((problem: Json) => problem.code) };
  }

  test("OCI and Docker manifests and indexes, by tag or digest", async () => {
    expect(await run([`${open}/team/shop:1`, `${open}/public`, `${open}/multi:oci`])).toMatchObject({
      ports: [8080, 80, 2000],
    });
    const byName = open.replace("127.0.0.1", "localhost");
    expect((await run([`${byName}/team/shop:old@${digest}`, `${open}/multi:docker`])).ports).toEqual([8080, 4000]);
  });

  test("it exposes the first port and names the others, or takes all", async () => {
    const first = await run([`${open}/many:1`]);
    expect(first.ports).toEqual([80]);
    expect(first.stderr).toContain("not 443, 9090, 53/udp");
    expect((await run([`${open}/many:1`, "--all-ports"])).ports).toEqual([80, 443, 9090, 53]);
  });

  test("with no port there is no Service, and no Ingress can be had", async () => {
    const { manifests, stderr } = await run([`${open}/worker:1`]);
    expect(manifests).toMatchObject([{ kind: "Deployment" }]);
    expect(stderr).toContain("tiderun expose deployment/worker --port");
    expect((await run([`${open}/worker:1`, "--host", "a.example.com"])).codes).toEqual(["no-port"]);
  });

  test("what is no image is refused", async () => {
    expect(await run([`${open}/team/shop:2`])).toMatchObject({ code: 2, codes: ["image-not-found"], manifests: [] });
    expect((await run([`${open}/chart:1`])).codes).toEqual(["registry-error"]);
  });

  test("a basic login, from Docker's config", async () => {
    const image = [`${basic}/team/shop:1`];
    expect((await run(image, { config: { auths: { [`http://${basic}/v2/`]: { auth: AUTH } } } })).ports).toEqual([
      8080,
    ]);
    const forAnother = await run(image, { config: { auths: { [open]: { auth: AUTH } } } });
    expect(forAnother.codes).toEqual(["image-pull-denied"]);
    expect(forAnother.stderr).toContain(`docker login ${basic}`);
    const wrong = await run(image, { config: { auths: { [basic]: { username: "ada", password: "wrong" } } } });
    expect(wrong.stderr).toContain("denies access to the stored login");
    expect((await run(image, { config: `{"auths": ${AUTH}` })).codes).toEqual(["registry-login"]);
  });

  test("a token, for nobody, for a password and for an identity token", async () => {
    const image = [`${token}/team/shop:1`];
    expect((await run([`${token}/public`])).ports).toEqual([80]);
    expect((await run(image)).codes).toEqual(["image-pull-denied"]);
    expect((await run(image, { config: { auths: { [token]: { auth: AUTH } } } })).ports).toEqual([8080]);
    expect((await run(image, { config: { auths: { [token]: { identitytoken: "refresh" } } } })).ports).toEqual([8080]);
  });

  test("credential helpers", async () => {
    const helper = `[ "$1 $(cat)" = "get ${basic}" ] && echo '{"Username":"ada","Secret":"${PASSWORD}"}'`;
    const config = { credsStore: "absent", credHelpers: { [basic]: "test" } };
    expect((await run([`${basic}/team/shop:1`], { config, helper })).ports).toEqual([8080]);
    const store = { config: { credsStore: "test" }, helper: `echo '{"Username":"<token>","Secret":"refresh"}'` };
    expect((await run([`${token}/team/shop:1`], store)).ports).toEqual([8080]);

    expect((await run([`${token}/public`], { config })).ports).toEqual([80]);
    const { codes, stderr } = await run([`${token}/team/shop:1`], { config });
    expect(codes).toEqual(["registry-login"]);
    expect(stderr).toContain("docker-credential-absent, which is not on PATH");
  });

  test("TLS is verified, on loopback too", async () => {
    const image = [`${secure}/team/shop:1`];
    expect((await run(image, { env: { NODE_EXTRA_CA_CERTS: certificate.certificate } })).ports).toEqual([8080]);
    const { codes, stderr } = await run(image);
    expect(codes).toEqual(["registry-unreachable"]);
    expect(stderr).toContain("NODE_EXTRA_CA_CERTS");
  });

  test("credentials do not follow a redirect, and its target cannot ask for them", async () => {
    const seen: (string | undefined)[] = [];
    const storage: string = await kept(
      serve(({ url = "", headers }, reply) => {
        seen.push(headers.authorization);
        const challenge = { "www-authenticate": `Bearer realm="http://${storage}/token"` };
        if (url.includes("/public/")) reply.writeHead(401, challenge).end();
        else reply.writeHead(307, { location: `http://${open}${url}` }).end();
      }),
    );
    const front = await kept(
      serve(({ url, headers }, reply) => {
        if (headers.authorization !== `Basic ${AUTH}`) reply.writeHead(401, { "www-authenticate": "Basic" }).end();
        else reply.writeHead(307, { location: `http://${storage}${url}` }).end();
      }),
    );
    const config = { auths: { [front]: { auth: AUTH } } };
    expect((await run([`${front}/team/shop:1`], { config })).ports).toEqual([8080]);
    expect((await run([`${front}/public`], { config })).codes).toEqual(["image-pull-denied"]);
    expect(seen).toEqual([undefined, undefined, undefined]);
  });

  test("with --port it asks nobody", async () => {
    let requests = 0;
    const host = await kept(serve((_, reply) => reply.writeHead(500).end(String(++requests))));
    expect((await run([`${host}/shop`, "--port", "81"])).ports).toEqual([81]);
    expect(requests).toBe(0);
    expect((await run([`${host}/shop`])).codes).toEqual(["registry-error"]);
  });
});
