// The login that `docker login` stored for a registry.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { DOCKER_HUB } from "../../model/image.ts";
import { Refusal } from "../../model/problem.ts";
import { fieldsAt, isFields, textAt } from "../../util/data.ts";
import { jsonIn } from "./http.ts";

export type Login = { username: string; password: string } | { identityToken: string } | { registryToken: string };

/** Access to this machine's environment, files and programs. */
export type Machine = {
  env: NodeJS.ProcessEnv;
  readText: (path: string) => Promise<string>;
  /** Runs a program. Resolves to undefined when there is none of that name. */
  run: (command: [string, ...string[]], input: string) => Promise<{ succeeded: boolean; stdout: Buffer } | undefined>;
};

/** The key under which Docker stores its login for Docker Hub. */
const HUB_KEY = "https://index.docker.io/v1/";

function registryIn(key: string): string {
  const [host = ""] = key
    .toLowerCase()
    .replace(/^https?:\/\//, "")
    .split("/");
  return host === "index.docker.io" || host === "registry-1.docker.io" ? DOCKER_HUB : host;
}

function entryFor(config: unknown, section: string, registry: string): unknown {
  const entries = fieldsAt(config, section);
  const keys = Object.keys(entries).filter((key) => registryIn(key) === registry);
  // The exact key wins, because Docker Desktop keeps other tokens under longer forms of the Hub's key.
  const key = keys.find((one) => one === registry || one === HUB_KEY) ?? keys[0];
  return key === undefined ? undefined : entries[key];
}

function unusable(source: string, message: string): Refusal {
  return new Refusal({ code: "registry-login", source, message });
}

async function askHelper(helper: string, registry: string, path: string, { run }: Machine): Promise<Login | undefined> {
  const program = `docker-credential-${helper}`;
  if (!/^[\w.-]+$/.test(helper)) throw unusable(path, `${JSON.stringify(helper)} is not a credential helper's name`);
  const finished = await run([program, "get"], registry === DOCKER_HUB ? HUB_KEY : registry);
  if (!finished) throw unusable(path, `It names the credential helper ${program}, which is not on PATH`);
  if (!finished.succeeded && finished.stdout.includes("credentials not found")) return undefined;
  const answer = finished.succeeded ? jsonIn(finished.stdout) : undefined;
  const [username, password] = [textAt(answer, "Username"), textAt(answer, "Secret")];
  if (username === undefined || password === undefined)
    throw unusable(path, `${program} failed. To see why, run \`${program} get\` and give it ${registry}`);
  if (password === "") return undefined;
  return username === "<token>" ? { identityToken: password } : { username, password };
}

function storedLogin(entry: unknown, registry: string, path: string): Login | undefined {
  const [identityToken, registryToken] = [textAt(entry, "identitytoken"), textAt(entry, "registrytoken")];
  if (registryToken) return { registryToken };
  if (identityToken) return { identityToken };
  const auth = textAt(entry, "auth");
  const [, username = textAt(entry, "username"), password = textAt(entry, "password")] =
    /^([^:]*):(.*)$/s.exec(Buffer.from(auth ?? "", "base64").toString()) ?? [];
  if (username && password) return { username, password };
  if (auth) throw unusable(path, `The auth for ${registry} is not USER:PASSWORD in base64`);
  return undefined;
}

/** Finds the login for a registry: from its own credential helper, else the common one, else the file. */
export async function loginFor(registry: string, machine: Machine): Promise<Login | undefined> {
  const path = join(machine.env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
  if (!existsSync(path)) return undefined;
  const config = jsonIn((await machine.readText(path)).trim() || "{}");
  if (!isFields(config)) throw unusable(path, "The file is not a JSON object");
  const helper = entryFor(config, "credHelpers", registry) ?? config.credsStore;
  const helped = typeof helper === "string" && helper ? await askHelper(helper, registry, path, machine) : undefined;
  return helped ?? storedLogin(entryFor(config, "auths", registry), registry, path);
}
