import {
  configMap,
  containerTest,
  daemonSet,
  deployment,
  expect,
  IMAGE,
  job,
  OTHER_IMAGE,
  replicaSet,
  replicationController,
  secret,
  SERVE,
  serverPod,
  service,
  statefulSet,
  test,
  toYaml,
} from "../support/index.ts";
import { codesOf, ended, exits, MISSING_IMAGE, passes, usesSecret } from "../support/verdicts.ts";

// Both are far longer than a test may take, so a verdict that waited for either would never come.
const AT_ONCE = ["--grace", "1h", "--max-restarts", "100"];
const STRICT = ["--max-restarts", "0"];

const CERTAIN: [string, object, string][] = [
  ["an invalid image name", deployment({ image: "Busybox:" }), "invalid-image"],
  ["an image that is not found", daemonSet({ image: MISSING_IMAGE }), "image-not-found"],
  ["a Job's image that is not found", job({ image: MISSING_IMAGE }), "image-not-found"],
  [
    "a pull that policy forbids",
    statefulSet({ image: MISSING_IMAGE, container: { imagePullPolicy: "Never" } }),
    "image-never-pull",
  ],
  ["runAsNonRoot", replicationController({ pod: { securityContext: { runAsNonRoot: true } } }), "runs-as-root"],
  ["a Job that failed", job({ script: "exit 1" }), "task-failed"],
];

containerTest.for(CERTAIN)("%s fails at once", async ([, manifest, code], { deploy }) => {
  const result = await exits(1, deploy(manifest, ...AT_ONCE));
  expect(result).toMatchObject({ outcome: "failed", resources: [{ state: "failed" }], problems: [{ code }] });
});

containerTest("a crash is one problem, with its file, line, exit code and log", async ({ file, tiderun }) => {
  file("k8s/app.yaml", [
    configMap(),
    deployment({ replicas: 2, script: String.raw`printf 'no \033[2Jdatabase\n'; exit 7` }),
  ]);
  const line = toYaml(configMap()).split("\n").length + 1;
  const { code, stdout, stderr } = await tiderun(["deploy", "app", "-f", "k8s", "-o", "json", ...STRICT]);
  expect(code, stderr).toBe(1);
  expect(JSON.parse(stdout).problems).toMatchObject([
    {
      code: "crash-loop",
      object: "Deployment/web",
      source: `k8s/app.yaml:${line}`,
      message: expect.stringContaining("code 7"),
      logs: [expect.stringMatching(/^no .*database$/)],
    },
  ]);
  expect(stderr).toMatch(/k8s\/app\.yaml[^]*database/);
  expect(stdout + stderr).not.toContain("\u001B");
});

const extra = (script: string, more = {}) => ({
  pod: { initContainers: [{ name: "extra", image: IMAGE, command: ["sh", "-c", script], ...more }] },
});
const ENDS: [string, object, RegExp][] = [
  ["a server that exits with 0", deployment({ script: "true" }), /web exited with code 0/],
  ["a command that does not exist", replicaSet({ container: { command: ["/nowhere"] } }), /nowhere/],
  ["an init container", deployment(extra("exit 2")), /extra exited with code 2/],
  ["a sidecar", deployment(extra("exit 0", { restartPolicy: "Always" })), /extra exited with code 0/],
];

containerTest.for(ENDS)("the end of %s counts", async ([, manifest, message], { deploy }) => {
  const { problems } = await exits(1, deploy(manifest, ...STRICT));
  expect(problems).toMatchObject([{ code: "crash-loop", message: expect.stringMatching(message) }]);
});

containerTest("a restart within the limit is a warning, and one before the write is nothing", async ({ deploy }) => {
  const once = (annotations = {}) =>
    deployment({
      annotations,
      script: `[ -e /state/ran ] || { touch /state/ran; exit 1; }; ${SERVE}`,
      container: { volumeMounts: [{ name: "state", mountPath: "/state" }] },
      pod: { volumes: [{ name: "state", emptyDir: {} }] },
    });
  expect(codesOf((await passes(deploy(once()))).warnings)).toEqual(["container-restarted"]);
  expect((await passes(deploy(once({ note: "touched" }), ...STRICT))).warnings).toEqual([]);
});

containerTest("with or without a probe, a container that is ready must also stay up", async ({ sandbox }) => {
  for (const container of [{ readinessProbe: undefined }, {}]) {
    const script = SERVE.replace("sleep 86400 & wait", "until grep -q fail /gate/state; do sleep 0.2; done; exit 9");
    const probe = { readinessProbe: { exec: { command: ["true"] }, periodSeconds: 1 } };
    const name = "readinessProbe" in container ? "bare" : "probed";
    const manifest = deployment({ name, script, gated: true, container: { ...probe, ...container } });
    const running = sandbox.startDeploy(manifest, ...STRICT, "--settle", "1h", "--yes");
    await running.event(({ detail }) => detail?.includes("stays up"));
    await sandbox.gate.fail(...(await sandbox.gate.held(1, `app=${name}`)));
    expect(codesOf((await exits(1, ended(running))).problems)).toEqual(["crash-loop"]);
  }
});

test("by default, every new container is watched for five seconds", async ({ start }) => {
  const input = toYaml([deployment(), deployment({ name: "bare", container: { readinessProbe: undefined } })]);
  const running = start(["deploy", "app", "-f", "-", "-o", "ndjson"], { input, defaultSettle: true });
  await passes(ended(running));
  const settling = running.events().filter(({ detail }) => detail?.includes("stays up for 5s"));
  expect(new Set(settling.map(({ object }) => object.name))).toEqual(new Set(["bare", "web"]));
});

const key = { env: [{ name: "A", valueFrom: { configMapKeyRef: { name: "settings", key: "absent" } } }] };
const mounting = (volume: object) =>
  deployment({
    container: { volumeMounts: [{ name: "v", mountPath: "/v" }] },
    pod: { volumes: [{ name: "v", ...volume }] },
  });
const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "none" }, spec: { hard: { pods: "0" } } };
const LACKS: [string, object, string, string][] = [
  ["a missing Secret", deployment({ container: usesSecret("absent") }), "missing-reference", 'Secret "absent"'],
  ["a missing key", [configMap(), job({ container: key })], "missing-reference", 'key "absent"'],
  [
    "a missing ConfigMap volume",
    mounting({ configMap: { name: "absent" } }),
    "missing-reference",
    'ConfigMap "absent"',
  ],
  ["a missing claim", mounting({ persistentVolumeClaim: { claimName: "absent" } }), "missing-reference", '"absent"'],
  ["a missing account", statefulSet({ pod: { serviceAccountName: "absent" } }), "missing-reference", '"absent"'],
  ["a full quota", [quota, deployment()], "pod-rejected", "exceeded quota"],
];

containerTest.for(LACKS)("%s fails after the grace period", async ([, manifests, code, text], { deploy }) => {
  const { problems } = await exits(1, deploy(manifests, "--grace", "1s"));
  expect(problems).toMatchObject([{ code, message: expect.stringContaining(text) }]);
});

containerTest("a Secret that arrives within the grace period heals the rollout", async ({ apply, startDeploy }) => {
  const running = startDeploy(deployment({ container: usesSecret() }), "--grace", "1m");
  await running.event(({ detail }) => detail?.includes('Secret "credentials"'));
  await apply(secret());
  await passes(ended(running));
});

test("an unschedulable pod is told live, and left to the progress deadline", async ({ startDeploy }) => {
  const nowhere = { pod: { nodeSelector: { disk: "none" } }, spec: { progressDeadlineSeconds: 10 } };
  const running = startDeploy(deployment(nowhere), "--grace", "0s");
  await running.event(({ state, detail }) => state === "waiting" && detail.includes("no node"));
  const { problems } = await exits(1, ended(running));
  expect(problems).toMatchObject([{ code: "progress-deadline", message: expect.stringContaining("no node") }]);
});

containerTest("a failing probe is told live, and is no verdict", async ({ gate, startDeploy }) => {
  const running = startDeploy(deployment({ gated: true }), "--grace", "0s");
  await running.event(({ state, detail }) => state === "waiting" && /probe failed/i.test(detail));
  await gate.open(...(await gate.held()));
  await passes(ended(running));
});

containerTest("a bare Pod's new image is not judged by the old container's status", async ({ deploy, get }) => {
  await passes(deploy(serverPod()));
  expect((await passes(deploy(serverPod({ image: OTHER_IMAGE }), ...STRICT))).warnings).toEqual([]);
  expect((await get("Pod/web")).status.containerStatuses).toMatchObject([{ restartCount: 1, ready: true }]);
  const { problems } = await exits(1, deploy(serverPod({ image: MISSING_IMAGE }), "--on-failure", "keep"));
  expect(codesOf(problems)).toEqual(["image-not-found"]);
});

test("a Service must select something, and target a port that is declared", async ({ sandbox, deploy }) => {
  const web = deployment({ replicas: 0 });
  const typo = service({ name: "typo", spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: "htp" }] } });
  const { problems } = await exits(1, deploy([web, service(), service({ name: "stray" }), typo]));
  expect(problems).toMatchObject([
    { code: "selects-nothing", object: "Service/stray" },
    { code: "unknown-target-port", object: "Service/typo" },
  ]);

  await sandbox.apply(deployment({ name: "stray", replicas: 0 }));
  await passes(deploy([web, service(), service({ name: "stray" })]));
  await sandbox.remove("Deployment/stray");
  const { warnings } = await passes(deploy([web, service(), service({ name: "stray" }), configMap()]));
  expect(warnings, "it is as in the last good revision").toMatchObject([{ code: "selects-nothing" }]);
});

test("a workload whose new labels leave an unchanged Service with nothing is refused", async ({ deploy, get }) => {
  const front = service({ spec: { selector: { tier: "front" } } });
  const labelled = deployment({ replicas: 0 });
  labelled.spec.template.metadata.labels.tier = "front";
  await passes(deploy([labelled, front]));
  const { problems } = await exits(2, deploy([deployment({ replicas: 0 }), front]));
  expect(problems).toMatchObject([{ code: "selects-nothing", object: "Service/web" }]);
  expect((await get("Deployment/web")).spec.template.metadata.labels.tier).toBe("front");
});
