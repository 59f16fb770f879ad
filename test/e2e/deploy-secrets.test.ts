import { configMap, containerTest, deployment, expect, secret, taskPod, test } from "../support/index.ts";
import { ask, ended, exits, passes, usesSecret } from "../support/verdicts.ts";

const [OLD, NEW, OUTSIDE] = ["old-planted-value", 'new "planted" value', "outside-planted-value"];
const base64 = (text: string) => Buffer.from(text).toString("base64");

function expectNoLeak({ stdout, stderr }: { stdout: string; stderr: string }) {
  // Whatever follows a value changes the last characters of its base64, so those are not looked for.
  for (const spelling of ["planted", ...[OLD, NEW, OUTSIDE].map((value) => base64(value).slice(0, -4))])
    expect(stdout + stderr).not.toContain(spelling);
}

containerTest("a container that prints Secrets does not get them into any output", async ({ sandbox }) => {
  const envFrom = ["credentials", "outside"].map((name) => ({ secretRef: { name } }));
  const print = 'echo "got $password $token"; printf %s "$password" | base64; echo "$token" | base64';
  const release = (password: string) => [
    secret({ data: { password } }),
    taskPod({ script: print, container: { envFrom } }),
    deployment({ script: `${print}; echo "$token" >/dev/termination-log; exit 1`, container: { envFrom } }),
  ];
  await sandbox.apply(secret({ name: "outside", data: { token: OUTSIDE } }));
  const running = sandbox.startDeploy(release(NEW), "--max-restarts", "0", "-v");
  const { problems } = await exits(1, ended(running));
  expect(problems[0].logs[0]).toBe("got *** ***");
  expect(await running.event("log")).toMatchObject({ line: "got *** ***" });
  expectNoLeak(await running.exited);
});

test("no command shows a Secret, whether old, new or quoted by the server", async ({ sandbox, deploy, tiderun }) => {
  const plain = (password: string) => ({ ...secret(), data: undefined, stringData: { password } });
  // kubectl keeps a copy of the values in an annotation.
  await sandbox.kubectl("apply", "-f", sandbox.file("old.yaml", plain(OLD)));
  const file = sandbox.file("new.yaml", plain(NEW));
  const commands = [
    ["plan", "app", "-f", file],
    ["plan", "app", "-f", file, "-o", "markdown"],
    ["deploy", "app", "-f", file, "-v", "-o", "ndjson"],
    ["history", "app", "--revision", "1"],
    ["history", "app", "--revision", "2", "-o", "json"],
    ["rollback", "app", "--dry-run", "-o", "json"],
    ["rollback", "app", "--dry-run", "-o", "yaml"],
    ["rollback", "app", "-v"],
  ];
  for (const args of commands) {
    const finished = await tiderun(args);
    expect(finished.code, finished.stderr).toBe(0);
    expectNoLeak(finished);
  }

  const quoted = { ...configMap(), metadata: { name: "settings", labels: { copy: NEW } } };
  const refused = await deploy([plain(NEW), quoted, { ...plain(`{${OUTSIDE}`), metadata: { name: "Not Valid" } }]);
  expect(refused.result.problems).toMatchObject([
    { message: expect.stringContaining("***") },
    { code: "invalid-manifest" },
  ]);
  expectNoLeak(refused);
});

containerTest("no command shows what a probe prints from a Secret outside the release", async ({ sandbox }) => {
  await sandbox.apply(secret({ name: "outside", data: { url: `db://app:${OUTSIDE}@db` } }));
  const probe = 'password=${url#*app:}; echo "login ${password%@*} refused"; exit 1';
  const readinessProbe = { exec: { command: ["sh", "-c", probe] }, periodSeconds: 1 };
  const running = sandbox.startDeploy(deployment({ container: { ...usesSecret("outside"), readinessProbe } }));
  const progress = await running.event(({ type, detail }) => type === "health" && detail.includes("login"));
  expect(progress.detail).toContain("login *** refused");

  const blind = ["--kubeconfig", await sandbox.kubeconfigFor({ clusterRole: "view" })];
  for (const command of [["status"], ["rollout", "status", "deployment/web", "--watch=false"]]) {
    for (const [account, shown] of [
      [[], "probe failed: login *** refused"],
      [blind, "probe failed: ***"],
    ] as const) {
      const finished = await ask(sandbox, [...command, ...account]);
      expect(finished.stdout).toContain(shown);
      expectNoLeak(finished);
    }
  }
  running.signal("SIGINT");
  expectNoLeak(await running.exited);
});

test("a plan shows a change from one Secret value to another", async ({ sandbox, deploy }) => {
  const release = (host: string) => [secret({ data: { old: OLD, next: OUTSIDE } }), configMap({ data: { host } })];
  await passes(deploy(release(OLD)));
  const planned = await ask(sandbox, ["plan", "app"], release(OUTSIDE));
  expect(planned.result.changes[0].diff).toMatch(/^-.*Secret\/credentials old.*\n\+.*Secret\/credentials next/m);
  expectNoLeak(planned);
});
