// Reads from one repository of a registry, and logs in when the registry asks for it.
import { isLoopback } from "../../kube/agent.ts";
import { DOCKER_HUB, type ImageName } from "../../model/image.ts";
import { type Problem, Refusal } from "../../model/problem.ts";
import { itemsAt, textAt } from "../../util/data.ts";
import type { Login } from "./docker-config.ts";
import { badAnswer, jsonIn, NotTls, type RegistryResponse, type RegistryRequest, send } from "./http.ts";

export type Access = { loginFor: (registry: string) => Promise<Login | undefined>; signal?: AbortSignal | undefined };

/** Reads a path below the repository, such as `manifests/latest`. */
export type Read = (path: string, accept?: string) => Promise<Buffer>;

function basic(login: Login | undefined): string | undefined {
  if (!login || !("username" in login)) return undefined;
  return `Basic ${Buffer.from(`${login.username}:${login.password}`).toString("base64")}`;
}

/** The request for a token that a Bearer challenge asks for. Undefined for any other challenge. */
function tokenRequest(challenge: string, repository: string, login: Login | undefined): RegistryRequest | undefined {
  const [, parameters] = /(?:^|,)\s*Bearer\s(.*)/i.exec(challenge) ?? [];
  if (parameters === undefined) return undefined;
  const parameter = (name: string): string | undefined => {
    const [, quoted, bare] = new RegExp(`(?:^|[\\s,])${name}=(?:"([^"]*)"|([^\\s,]*))`, "i").exec(parameters) ?? [];
    return quoted ?? bare;
  };
  const [realm = "", service] = [parameter("realm"), parameter("service")];
  if (!URL.canParse(realm)) throw badAnswer("the registry asks for a token, and does not say where to get one");
  const url = new URL(realm);
  const query = { ...(service && { service }), scope: `repository:${repository}:pull` };
  if (login && "identityToken" in login) {
    const grant = { grant_type: "refresh_token", client_id: "tiderun", refresh_token: login.identityToken };
    return { url, form: new URLSearchParams({ ...query, ...grant }) };
  }
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return { url, authorization: basic(login) };
}

function problemOf({ url, status, body }: RegistryResponse, registry: string, hadLogin: boolean): Problem {
  if (status === 404) return { code: "image-not-found", message: `${registry} has no such image` };
  if (status === 401 || status === 403) {
    const why = hadLogin ? "to the stored login" : "without a login, and Docker's config has none for it";
    const message = `${registry} denies access ${why}. Check the image's name, or run: docker login ${registry}`;
    return { code: "image-pull-denied", message };
  }
  const said = textAt(itemsAt(jsonIn(body), "errors")[0], "message")?.slice(0, 200);
  return { code: "registry-error", message: `${url.host} answered ${status}${said ? `: ${said}` : ""}` };
}

export function openRepository({ registry, repository }: ImageName, { loginFor, signal }: Access): Read {
  const base = new URL(`https://${registry === DOCKER_HUB ? "registry-1.docker.io" : registry}/v2/${repository}/`);
  let authorization: string | undefined;
  let login: Login | undefined;
  let loginProblems: readonly Problem[] = [];

  async function get(path: string, accept: string | undefined): Promise<RegistryResponse> {
    try {
      return await send({ url: new URL(path, base), accept, authorization }, base, signal);
    } catch (error) {
      if (!(error instanceof NotTls) || !isLoopback(base) || base.protocol === "http:") throw error;
      base.protocol = "http:";
      return get(path, accept);
    }
  }

  async function authorize(challenge: string): Promise<string | undefined> {
    try {
      login ??= await loginFor(registry);
    } catch (error) {
      // A public image needs no login, so a broken helper matters only once access is denied.
      if (!(error instanceof Refusal)) throw error;
      loginProblems = error.problems;
    }
    if (login && "registryToken" in login) return `Bearer ${login.registryToken}`;
    const request = tokenRequest(challenge, repository, login);
    if (!request) return basic(login);
    const reply = await send(request, base, signal);
    if ([400, 401, 403].includes(reply.status)) return undefined;
    const answer = jsonIn(reply.body);
    const token = textAt(answer, "token") || textAt(answer, "access_token");
    if (reply.status === 200 && token) return `Bearer ${token}`;
    throw badAnswer(`${reply.url.host} answered ${reply.status}, with no token`);
  }

  return async (path, accept) => {
    let reply = await get(path, accept);
    // Only the registry's own challenge is answered. A host that we were redirected to must not say where the login
    // goes.
    if (reply.status === 401 && reply.url.origin === base.origin) {
      authorization = await authorize(reply.headers["www-authenticate"] ?? "");
      if (authorization) reply = await get(path, accept);
    }
    if (reply.status === 200) return reply.body;
    const problem = problemOf(reply, registry, login !== undefined);
    throw new Refusal(problem.code === "image-pull-denied" && loginProblems.length > 0 ? loginProblems : problem);
  };
}
