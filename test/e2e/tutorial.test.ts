// Runs each `sh` block of the tutorial. Each line of the `text` block after it must be in what it printed.
import { chmodSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { inject } from "vitest";
import { containerTest, expect, until } from "../support/index.ts";

const page = readFileSync(new URL("../../docs/tutorial.md", import.meta.url), "utf8");
const steps = [...page.matchAll(/```sh\n([^`]+)```(?:\n\n```text\n([^`]+)\n```)?/g)];

containerTest("the tutorial's commands do what it says", async ({ spawn, file, folder, kubectl, namespace, get }) => {
  const config = JSON.parse(await kubectl("config", "view", "--flatten", "--minify", "-o", "json"));
  config.contexts[0].context.namespace = namespace;
  chmodSync(file("tiderun", `#!/bin/sh\nexec "${process.execPath}" "${inject("cli")}" "$@"\n`), 0o755);
  const env = { KUBECONFIG: file("kubeconfig", config), PATH: folder + delimiter + process.env.PATH };

  expect(steps).toHaveLength(page.split("```sh").length - 1);
  for (const [, script = "", expected] of steps) {
    const run = async () => {
      const { code, stdout, stderr } = await spawn("sh", ["-ec", script], { env }).exited;
      expect(code, `${script}\n${stderr}`).toBe(0);
      for (const line of expected?.split("\n") ?? []) expect(stdout + stderr, script).toContain(line);
      return true;
    };
    // A Service's routes follow its pods a moment later.
    await (script.includes("wget") ? until(run, { what: script }) : run());
  }
  expect(await get("Deployment/hello")).toBeUndefined();
});
