// Runs each `sh` block of the tutorial, and compares all that it prints with the `text` block after it.
import { chmodSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { inject } from "vitest";
import { containerTest, expect, test, until } from "../support/index.ts";

const page = readFileSync(new URL("../../docs/tutorial.md", import.meta.url), "utf8");
const steps = [...page.matchAll(/```sh\n([^`]+)```\n\n```text\n([^`]+)```/g)].map(([, script, shown]) => ({
  script: script!,
  shown: shown!,
}));

const PROGRESS = /^ *(\d+(ms|m|s))+ {2}/;
/** Progress that is printed only if tiderun happens to see that state. It holds the only hashes on the page. */
const TRANSIENT = /^(Still (waiting|working)\b|\S+ (waiting|scaled up|scaled down)\b)/;

/** Masks what differs between runs and clusters. */
function mask(output: string): string {
  return output
    .replaceAll(/in namespace \S+, context \S+/g, "in namespace NAMESPACE, context CONTEXT")
    .replaceAll(/ from \S+ namespace$/gm, "") // Older versions of kubectl do not say this.
    .replaceAll(/(\d+(ms|m|s))+\)/g, "DURATION)")
    .replaceAll(/ BY +/g, " BY ")
    .replaceAll(/^(\d+ +)\d{4}-\S+Z( +\S.*? {2,})\S+ +/gm, "$1TIME$2USER ")
    .replaceAll(/^ {2}Events:\n( {4}\| .*\n)+/gm, ""); // They are the container runtime's words, and may come late.
}

/** Splits output into progress, whose order may vary, and all other lines in their order. */
function comparable(output: string): { progress: string[]; rest: string[] } {
  const lines = mask(output).trim().split("\n");
  const progress = lines.filter((line) => PROGRESS.test(line)).map((line) => line.replace(PROGRESS, ""));
  return {
    progress: [...new Set(progress.filter((line) => !TRANSIENT.test(line)))].toSorted(),
    rest: lines.filter((line) => !PROGRESS.test(line)),
  };
}

containerTest("the tutorial shows what it prints", async ({ spawn, file, folder, kubectl, namespace, get }) => {
  const config = JSON.parse(await kubectl("config", "view", "--flatten", "--minify", "-o", "json"));
  config.contexts[0].context.namespace = namespace;
  chmodSync(file("tiderun", `#!/bin/sh\nexec "${process.execPath}" "${inject("cli")}" "$@"\n`), 0o755);
  const env = { KUBECONFIG: file("kubeconfig", config), PATH: folder + delimiter + process.env.PATH };

  expect(steps).toHaveLength(page.split("```sh").length - 1);
  for (const { script, shown } of steps) {
    const run = async () => {
      const { code, stdout } = await spawn("sh", ["-ec", `exec 2>&1\n${script}`], { env }).exited;
      expect(code, `${script}\n${stdout}`).toBe(0);
      expect(comparable(stdout), script).toEqual(comparable(shown));
      return true;
    };
    // A Service's routes follow its pods a moment later.
    await (script.includes("wget") ? until(run, { what: script }) : run());
  }
  expect(await get("Deployment/hello")).toBeUndefined();
});

test("the comparison ignores times and the order of progress, and nothing that matters", () => {
  const { shown } = steps.find(({ script }) => script.includes("no-such-tag"))!;
  const [first, second, ...others] = shown.split("\n");
  const slower = [second, first, ...others].join("\n").replaceAll(/\d+s\b/g, "1m5s");
  expect(comparable(slower)).toEqual(comparable(shown));

  for (const words of ["Revision 2 is back", "[image-not-found]", "Rolling back", "1 of 1 ready\n", "exit code 1"]) {
    expect(comparable(shown.replace(words, "")), words).not.toEqual(comparable(shown));
  }
  expect(comparable(`${shown}warning: something new\n`)).not.toEqual(comparable(shown));
});
