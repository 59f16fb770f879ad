// What only a real process shows: its streams, signals and exit code, and real shells and terminals around it.
import { spawn as spawnChild } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { inject } from "vitest";
import { workloadNames } from "../../src/commands/names.ts";
import {
  configMap,
  containerTest,
  deployment,
  describe,
  expect,
  job,
  onPath,
  processTest as test,
  type Sandbox,
  secret,
  succeeds,
  toYaml,
  until,
} from "../support/index.ts";

const PASSWORD = "correct-horse";
const manyMaps = (count: number) => Array.from({ length: count }, (_, i) => configMap({ name: `settings-${i}` }));

/** An environment with the built CLI on PATH, as `tiderun` and as a kubectl plugin. */
function installed({ folder }: Sandbox) {
  for (const name of ["tiderun", "kubectl-tiderun"]) symlinkSync(inject("cli"), join(folder, name));
  return { PATH: `${folder}${delimiter}${process.env.PATH}` };
}

describe("streams and exit codes", () => {
  test("help and version are data, and exit 0", async ({ tiderun }) => {
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(await tiderun(["--version"], { bare: true })).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
    const help = await tiderun(["deploy", "--help"], { bare: true });
    expect(help).toEqual({ code: 0, stdout: expect.stringContaining("Examples:"), stderr: "" });
  });

  test("a usage error exits 2, with a result in the format asked for", async ({ tiderun }) => {
    const refused = {
      outcome: "refused",
      problems: [{ code: "usage", message: expect.stringContaining("--timeout") }],
    };
    const [text, json, ndjson] = await Promise.all(
      ["text", "json", "ndjson"].map((format) => tiderun(["deploy", "app", "--timeot", "1m", "-o", format])),
    );
    expect([text.code, json.code, ndjson.code]).toEqual([2, 2, 2]);
    expect(text).toMatchObject({ stdout: "", stderr: expect.stringContaining("Did you mean --timeout?") });
    expect(JSON.parse(json.stdout)).toMatchObject(refused);
    expect(JSON.parse(ndjson.stdout)).toMatchObject({ type: "finished", result: refused });
  });

  test("progress goes to stderr, data to stdout, and a Secret to neither", async ({ tiderun, file }) => {
    file("app.yaml", [configMap(), secret()]);
    const run = (...args: string[]) => tiderun([...args, "app", "-f", "app.yaml"]);
    const client = await run("deploy", "--dry-run=client", "-o", "json");
    const before = await run("plan", "--exit-code", "-o", "markdown");
    const traced = await run("deploy", "-v");
    const after = await run("plan", "--exit-code");
    const streamed = await run("deploy", "-o", "ndjson");

    expect([client, before, traced, after, streamed].map(({ code }) => code)).toEqual([0, 1, 0, 0, 0]);
    expect(JSON.parse(client.stdout).objects).toMatchObject([{ kind: "ConfigMap" }, { kind: "Secret" }]);
    expect(before.stdout).toContain("| create | <code>Secret/credentials</code> |");
    expect(traced.stdout).toBe("");
    expect(traced.stderr).toMatch(/PATCH \S+\/secrets\/credentials\S* 20\d \d+ms/);
    expect(after.stdout).toContain("No changes");
    const types = streamed.stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line).type);
    expect(types.indexOf("finished")).toBe(types.length - 1);
    expect(types).not.toContain("request");
    const everything = JSON.stringify([client, before, traced, after, streamed]);
    for (const value of [PASSWORD, btoa(PASSWORD)]) expect(everything).not.toContain(value);
  });

  test("a large output reaches a pipe whole", async ({ tiderun }) => {
    const maps = manyMaps(4).map((map) => ({ ...map, data: { text: "x".repeat(500_000) } }));
    const { stdout } = await tiderun(["render", "-f", "-", "-o", "json"], { bare: true, input: toYaml(maps) });
    expect(JSON.parse(stdout).manifests).toEqual(maps);
  });

  test("a deploy whose readers have gone still finishes", async ({ file, options, get }) => {
    const args = ["deploy", "app", "-f", file("app.yaml", configMap()), "-o", "ndjson"];
    const child = spawnChild(process.execPath, [
      inject("cli"),
      ...args,
      "--context",
      options.context,
      "-n",
      options.namespace,
    ]);
    child.stdout.destroy();
    child.stderr.destroy();
    expect(await once(child, "exit")).toEqual([0, null]);
    expect(await get("ConfigMap/settings")).toBeDefined();
  });

  test.skipIf(!existsSync("/dev/full"))("output that cannot be written is a failure", async ({ sandbox, spawn }) => {
    const options = { env: installed(sandbox), input: toYaml(configMap()) };
    const { code, stderr } = await spawn("sh", ["-c", "tiderun render -f - >/dev/full"], options).exited;
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("Could not write the output") });
  });
});

describe("signals", () => {
  test.for([
    ["SIGINT", 130, "go back", "v1"],
    ["SIGTERM", 143, "go on", "v2"],
  ] as const)("%s exits %i, and the command to %s works", async ([signal, code, purpose, version], { sandbox }) => {
    const { deploy, file, gate, get, spawn, start } = sandbox;
    const stopOpening = gate.openAll();
    expect((await deploy(deployment({ gated: true }))).code).toBe(0);
    await stopOpening();

    file("my app.yaml", deployment({ gated: true, version: "v2" }));
    const running = start(["deploy", "app", "-f", "my app.yaml"]);
    await gate.held();
    running.signal(signal);
    const ended = await running.exited;
    expect(ended.code, ended.stderr).toBe(code);
    expect(ended.stderr).toMatch(/paused +Deployment\/web/);

    gate.openAll();
    const [, commandLine] = new RegExp(`To ${purpose}:\\n(.*)`).exec(ended.stderr) ?? [];
    await succeeds(spawn("sh", ["-c", commandLine], { env: { ...installed(sandbox), KUBECONFIG: "" } }));
    const { spec } = await get("Deployment/web");
    expect(spec.paused).toBeFalsy();
    expect(spec.template.spec.containers[0].env[0].value).toBe(version);
  });

  test("a second signal exits without waiting for the operation", async ({ spawn, file }) => {
    // No real operation can be held in the middle of stopping, so this one never stops.
    const script = `
      import { runOperation } from ${JSON.stringify(new URL("../../src/cli/run.ts", import.meta.url))};
      setInterval(() => {}, 1000);
      await runOperation({ flags: {}, subject: "Test", operation: () => new Promise(() => console.log("running")) });`;
    const running = spawn(process.execPath, ["--import", "tsx", file("stuck.mjs", script)], { cwd: process.cwd() });
    await running.printed("running");
    running.signal("SIGTERM");
    await running.printed("A second signal exits at once");
    running.signal("SIGINT");
    expect((await running.exited).code).toBe(130);
  });
});

containerTest("on GitHub, a failure is annotated, and a log is only text", async ({ tiderun, file, folder }) => {
  const script = String.raw`printf '::warning::from the log\n##[warning]too\n\033[2Jcleared\n'; exit 1`;
  file("k8s/app.yaml", [configMap(), job({ script, annotations: { "tiderun.dev/stage": "before" } })]);
  const summary = file("summary.md", "");
  const env = { GITHUB_ACTIONS: "true", GITHUB_WORKSPACE: folder, GITHUB_STEP_SUMMARY: summary };
  const { code, stdout, stderr } = await tiderun(["deploy", "app", "-f", "k8s", "-o", "json"], { env });

  expect(code, stderr).toBe(1);
  expect(stderr).toContain("from the log");
  expect(JSON.parse(stdout).problems[0].logs).toContain("##[warning]too");
  const lines = `${stdout}${stderr}`.split("\n");
  const commands = lines.filter((line) => /^\s*::|##\[/.test(line) && !line.startsWith("::warning title="));
  expect(commands).toEqual([
    "::group::Deploy of app",
    "::endgroup::",
    expect.stringMatching(/^::error file=k8s\/app\.yaml,line=\d+,title=Job\/migrate%3A task-failed::/),
  ]);
  expect(lines.join("")).not.toContain("\u001b");
  expect(readFileSync(summary, "utf8")).toMatch(/Deploy of app.*failed.*from the log/s);
});

test("kubectl runs it as a plugin", async ({ sandbox, spawn }) => {
  const help = await succeeds(spawn("kubectl", ["tiderun", "plan", "--help"], { env: installed(sandbox) }));
  expect(help).toMatch(/^Usage: kubectl tiderun plan.*\n {2}kubectl tiderun plan shop/s);
});

test("completion offers releases, workloads, namespaces and contexts, and is silent with no cluster", async ({
  sandbox,
}) => {
  const { deploy, tiderun, namespace, options } = sandbox;
  await deploy([deployment({ replicas: 0 }), secret()]);
  const offered = (...words: string[]) => tiderun(["__complete", ...words], { bare: true });
  const scope = ["--context", options.context];
  expect((await offered("history", ...scope, "-n", namespace, "")).stdout).toBe("app\n:4\n");
  expect((await offered("history", ...scope, "-n", namespace.slice(0, -1))).stdout).toContain(`${namespace}\n`);
  expect(await workloadNames(options)).toEqual(["deployment/web"]);
  expect((await offered("history", "--context", "")).stdout).toContain(`${options.context}\n`);
  expect(await offered("history", "--context", "missing", "")).toEqual({ code: 0, stdout: ":4\n", stderr: "" });
});

describe.skipIf(!onPath("tmux"))("in a terminal", () => {
  /** Runs `use` with a shell in a tmux server of its own. */
  async function inTerminal(sandbox: Sandbox, shell: string, use) {
    const env = { ...installed(sandbox), HOME: sandbox.folder, TMUX: "", PS1: "$ " };
    const tmux = (...args: string[]) =>
      succeeds(sandbox.spawn("tmux", ["-u", "-S", "tmux", "-f", "/dev/null", ...args], { env }));
    const shows = (pattern: RegExp) =>
      until(async () => {
        const screen = await tmux("capture-pane", "-p", "-J", "-S", "-");
        expect(screen).toMatch(pattern);
        return screen;
      });
    // A line editor breaks long lines by itself, so only the plain shell gets a narrow window.
    await tmux("new-session", "-d", "-x", shell === "sh" ? "60" : "200", "-y", "24", `exec ${shell}`);
    await tmux("set-option", "-g", "remain-on-exit", "on");
    const pid = Number(await tmux("display-message", "-p", "#{pane_pid}"));
    expect(pid).toBeGreaterThan(1);
    try {
      await use({ type: (...keys: string[]) => tmux("send-keys", ...keys), shows });
    } finally {
      // A shell that is only hung up on saves its history, into a folder that is being removed by then.
      process.kill(pid, "SIGKILL");
      await tmux("kill-server");
    }
  }

  test("the live view gives way to the summary, and delete asks first", async ({
    sandbox,
    file,
    gate,
    get,
    options,
  }) => {
    file("app.yaml", [...manyMaps(30), deployment({ gated: true })]);
    const scope = `--context ${options.context} -n ${options.namespace}`;
    await inTerminal(sandbox, "sh", async ({ type, shows }) => {
      await type(`tiderun deploy app -f app.yaml ${scope}; echo exit=$?`, "Enter");
      await shows(/Deployment\/web ▒+ 0\/1/);
      gate.openAll();
      const screen = await shows(/Deploy of app succeeded.*exit=0/s);
      expect(screen).not.toMatch(/▒|█|Stage/);

      await type(`clear; tiderun delete app ${scope}; echo declined=$?`, "Enter");
      await shows(/remove Deployment\/web.*\[y\/N\]/s);
      await type("Enter");
      await shows(/declined=2/);
      expect(await get("Deployment/web")).toBeDefined();

      await type(`tiderun delete app ${scope}; echo accepted=$?`, "Enter");
      await shows(/declined=2.*\[y\/N\]/s);
      await type("y", "Enter");
      await shows(/accepted=0/);
      expect(await get("Deployment/web")).toBeUndefined();
    });
  });

  test.for([
    ["bash", "bash --norc", 'eval "$(tiderun completion bash)"'],
    ["zsh", "zsh -f", 'autoload compinit; compinit -u; eval "$(tiderun completion zsh)"'],
    ["fish", "fish --no-config", "tiderun completion fish | source"],
  ])("%s completes", async ([name, shell, setUp], { sandbox, file, skip }) => {
    skip(!onPath(name), `${name} is not installed`);
    file("manifests.yaml", "");
    file("config", JSON.stringify({ contexts: [{ name: "arn:aws:eks/prod", context: { cluster: "none" } }] }));
    await inTerminal(sandbox, shell, async ({ type, shows }) => {
      await type(`${setUp}; echo loaded-$HOME`, "Enter");
      await shows(/loaded-\//);
      for (const [typed, completed] of [
        ["tiderun depl", /tiderun deploy /],
        ["app --on-f", /app --on-failure /],
        ["pa", /--on-failure pause /],
        ["--output=nd", /pause --output=ndjson /],
        ["-f mani", /-f manifests\.yaml /],
        ["--kubeconfig ~/config --context arn:a", /--context arn:aws:eks\/prod/],
      ] as const) {
        await type("-l", "--", typed);
        await type("Tab");
        await shows(completed);
      }
    });
  });
});
