import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loginFor } from "./docker-config.ts";
import { isAllowed } from "./http.ts";

test.each([
  ["https://cdn.example.com", "registry.example.com", true],
  ["http://127.0.0.1:5001", "localhost:5000", true],
  ["http://[::1]", "127.0.0.1", true],
  ["http://registry.example.com", "registry.example.com", false],
  ["http://cdn.example.com", "localhost", false],
  ["http://localhost", "registry.example.com", false],
  ["http://127.0.0.1.example.com", "localhost", false],
  ["file:///config.json", "localhost", false],
])("%s, for the registry %s, is allowed: %s", (url, registry, allowed) => {
  expect(isAllowed(new URL(url), new URL(`https://${registry}`))).toBe(allowed);
});

function hubLogin(config: object, answer = "") {
  const folder = mkdtempSync(join(tmpdir(), "tiderun-docker-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  return loginFor("docker.io", {
    env: { DOCKER_CONFIG: folder },
    readText: async (path) => readFileSync(path, "utf8"),
    run: async (_, input) => ({ succeeded: answer.startsWith("{"), stdout: Buffer.from(answer.replace("?", input)) }),
  });
}

const auths = {
  "https://index.docker.io/v1/access-token": { auth: btoa("ada:other") },
  "https://index.docker.io/v1/": { auth: btoa("ada:se:cret") },
};

test("Docker Hub's login is under its old address", async () => {
  expect(await hubLogin({ auths })).toEqual({ username: "ada", password: "se:cret" });
  expect(await hubLogin({ credsStore: "x" }, '{"Username":"?","Secret":"s"}')).toMatchObject({
    username: "https://index.docker.io/v1/",
  });
});

test("a helper with no login gives way to the file, and one that fails is an error", async () => {
  const config = { auths, credsStore: "x" };
  expect(await hubLogin(config, "credentials not found in native keychain")).toMatchObject({ username: "ada" });
  await expect(hubLogin(config, "locked")).rejects.toThrow("docker-credential-x failed");
  await expect(hubLogin({ credsStore: "../x" })).rejects.toThrow("not a credential helper's name");
});
