// Charts as a source, with the real Helm.
import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { load } from "js-yaml";
import { actionsOf, helm, KEPT_PASSWORD, runJson, toolsEnv, writeChart } from "../support/charts.ts";
import { configMap, deployment, expect, job, type Json, type Sandbox, test } from "../support/index.ts";

const DEPLOY = ["deploy", "app", "--chart", "shop"];

/** The environment for a `helm` that is this script. */
function withHelmScript({ file, folder }: Sandbox, script: string) {
  chmodSync(file("bin/helm", `#!/bin/sh\nPATH='${process.env.PATH}'\n${script}\n`), 0o755);
  return { PATH: join(folder, "bin") + delimiter + process.env.PATH };
}

const SEEN = `
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  cluster: '{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ .Capabilities.APIVersions.Has "policy/v1beta1" }}'
  release: '{{ .Release.Namespace }}/{{ .Release.Name }} {{ .Release.IsUpgrade }}'
`;

test("a chart sees the cluster and the release, keeps its password, and is in the history", async ({ sandbox }) => {
  const { get, api, removeLater, folder } = sandbox;
  const namespace = `${sandbox.namespace}-new`;
  removeLater(`Namespace/${namespace}`);
  const read = (path: string) => api("GET", `/api/v1/namespaces/${namespace}/${path}`);
  writeChart(sandbox, { admin: KEPT_PASSWORD, seen: SEEN });
  const env = {
    ...withHelmScript(sandbox, `echo "$@" >>'${folder}/log'; exec helm "$@"`),
    TMPDIR: join(folder, "tmp"),
  };
  sandbox.file("tmp/.keep", "");
  const run = (...args: string[]) => runJson(sandbox, [...args, "-n", namespace], { env });
  const flags = ["--create-namespace", "--set", "pin=hunter2,count=97531"];

  const first = await run(...DEPLOY, ...flags);
  expect(first.code, first.all).toBe(0);
  const { gitVersion } = await api("GET", "/version");
  const cluster = `${gitVersion} true false`;
  expect((await read("configmaps/seen")).data).toEqual({ cluster, release: `${namespace}/app false` });
  const { data } = await read("secrets/admin");

  expect(actionsOf((await run(...DEPLOY, ...flags)).result)).toEqual(["updated ConfigMap/seen"]);
  expect((await read("configmaps/seen")).data.release).toBe(`${namespace}/app true`);
  const again = (await run(...DEPLOY, ...flags)).result;
  expect([again.revision, actionsOf(again)]).toEqual([2, []]);

  // A new version is a revision even if it renders the same.
  writeChart(sandbox, {}, "1.1.0");
  await run(...DEPLOY, ...flags);
  await run("rollback", "app", "--to-revision", "1");
  expect((await read("secrets/admin")).data).toEqual(data);
  const history = await run("history", "app");
  expect(history.result.map(({ charts }: Json) => charts[0].version)).toEqual(["1.0.0", "1.0.0", "1.1.0", "1.0.0"]);
  expect((await sandbox.tiderun(["history", "app", "-n", namespace])).stdout).toMatch(/CHART[^]*shop-1\.1\.0/);

  const commandLines = readFileSync(join(folder, "log"), "utf8");
  expect(commandLines).toContain("template app");
  expect(commandLines + history.all).not.toMatch(/hunter2|97531|127\.0\.0\.1|token/);
  expect(readdirSync(join(folder, "tmp")).filter((name) => name.startsWith("tiderun"))).toEqual([]);
  expect(await get("ConfigMap/seen")).toBeUndefined();
});

test("a chart reads the cluster as our account, and its errors show no value", async ({ sandbox }) => {
  const { namespace, file, apply, kubeconfigFor } = sandbox;
  await apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "other" },
    stringData: { key: "looked-up-value" },
  });
  const templates = {
    nodes: `# {{ if .Values.nodes }}{{ lookup "v1" "Node" "" "" | len }}{{ end }}`,
    check: `\n{{ if .Values.pin }}{{ fail (cat .Values.pin .Values.short .Values.file ((lookup "v1" "Secret" .Release.Namespace "other").data.key | b64dec)) }}{{ end }}`,
    web: deployment({ spec: { replicas: "{{ .Values.replicas | default 1 }}" } }),
  };
  writeChart(sandbox, templates, "1.0.0", "charts/store");
  const plan = (...flags: string[]) => runJson(sandbox, ["plan", "app", "--chart", "charts/store", ...flags]);

  const kubeconfig = await kubeconfigFor({ clusterRole: "edit" });
  const { token } = JSON.parse(readFileSync(kubeconfig, "utf8")).users[0].user;
  for (const [flags, who] of [
    [["--token", token, "--kubeconfig", kubeconfig], `system:serviceaccount:${namespace}`],
    [["--as", "visitor", "--as-group", "system:serviceaccounts"], "visitor"],
  ] as const) {
    const { code, result } = await plan("--set", "nodes=true", ...flags);
    expect([code, result.problems[0].message]).toEqual([2, expect.stringMatching(new RegExp(`forbidden.*${who}`))]);
  }

  file("values.yaml", { file: "from-a-file" });
  const failed = await plan("--set", "pin=hunter2,short=x7", "--values", "values.yaml");
  expect(failed.result.problems).toMatchObject([
    { code: "template-error", source: "charts/store/templates/check.yaml:2" },
  ]);
  expect(failed.result.problems[0].message).toMatch(/: \*\*\* \*\*\* \*\*\* \*\*\*$/);

  const copy = `{{ (lookup "v1" "Secret" .Release.Namespace "other").data.key | b64dec }}`;
  writeChart(
    sandbox,
    { copy: `kind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata: {a: ${copy}}` },
    "1.0.0",
    "copier",
  );
  expect((await runJson(sandbox, ["plan", "app", "--chart", "copier"])).all).toContain("***(Secret/other key)");

  // The template quotes its count, so the server refuses it.
  const { problems } = (await plan()).result;
  expect(problems).toMatchObject([{ object: "Deployment/web", source: "charts/store/templates/web.yaml" }]);
});

test("crds/ is installed before its resources, and is left alone by a second release", async ({ sandbox }) => {
  const { namespace, file, get, removeLater } = sandbox;
  const group = `${namespace}.example.com`;
  const crd = `CustomResourceDefinition/widgets.${group}`;
  removeLater(crd);
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  file("shop/crds/widget.yaml", {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
  const widget = (kind: string) => `apiVersion: ${group}/v1\nkind: ${kind}\nmetadata: {name: "{{ .Release.Name }}"}\n`;
  writeChart(sandbox, {
    widget: `{{ if .Capabilities.APIVersions.Has "${group}/v1/Widget" }}\n${widget("Widget")}{{ end }}`,
    typo: `{{ if .Values.typo }}\n${widget("Wigdet")}{{ end }}`,
  });

  expect((await runJson(sandbox, [...DEPLOY, "--set", "typo=true"])).result.problems).toMatchObject([
    { code: "unknown-kind", object: "Wigdet/app", source: "shop/templates/typo.yaml" },
  ]);
  expect(actionsOf((await runJson(sandbox, DEPLOY)).result)).toEqual([`created ${crd}`, "created Widget/app"]);
  const again = (await runJson(sandbox, DEPLOY)).result;
  expect([again.resources.length, actionsOf(again)]).toEqual([2, []]);
  const second = await runJson(sandbox, ["deploy", "second", "--chart", "shop"]);
  expect(actionsOf(second.result)).toEqual(["created Widget/second"]);
  expect((await get(crd)).metadata.annotations["tiderun.dev/release"]).toBe(`${namespace}/app`);
});

test("a deploy that waited for the lock keeps the password that the first one made", async ({ sandbox }) => {
  const { start, gate } = sandbox;
  writeChart(sandbox, { admin: KEPT_PASSWORD });
  const env = toolsEnv(sandbox);
  // An earlier deploy holds the lock, so that both charts are rendered before either has written.
  const holder = sandbox.startDeploy(deployment({ gated: true }));
  await holder.event("applied");
  const input = JSON.stringify(deployment({ gated: true }));
  const both = [0, 1].map(() => start([...DEPLOY, "-f", "-", "-o", "ndjson"], { env, input }));
  await Promise.all(both.map((one) => one.event("lock-waiting")));
  gate.openAll();
  await Promise.all(both.map(({ exited }) => exited));
  const actions = both.flatMap((one) => actionsOf(one.events().at(-1).result));
  expect(actions).toEqual(["created Secret/admin"]);
});

test("a chart that joins a release is an install, and one that came through a pipe an upgrade", async ({ sandbox }) => {
  const hook = (name: string, event: string) => job({ name, annotations: { "helm.sh/hook": event } });
  writeChart(sandbox, { seen: SEEN, hooks: [hook("seed", "post-install"), hook("backup", "pre-upgrade")] });
  sandbox.file("settings.yaml", configMap());
  await runJson(sandbox, ["deploy", "app", "-f", "settings.yaml"]);
  const joined = (await runJson(sandbox, ["plan", ...DEPLOY.slice(1), "-f", "settings.yaml"])).result;
  expect(actionsOf(joined)).toEqual(["created ConfigMap/seen", "created Job/seed", "kept Job/backup"]);

  await sandbox.deploy(await helm(sandbox, "template", "app", "shop", "--no-hooks"), "--yes");
  const piped = (await runJson(sandbox, ["plan", ...DEPLOY.slice(1)])).result;
  expect(actionsOf(piped)).toEqual(["created Job/backup", "kept Job/seed", "updated ConfigMap/seen"]);
});

test("the revision goes on from Helm's, rises with each change, and stays otherwise", async ({ sandbox }) => {
  const { file, list } = sandbox;
  const settings = configMap({ data: { greeting: "{{ .Values.greeting }}" } });
  const check = job({ name: "test-{{ randAlpha 8 | lower }}", annotations: { "helm.sh/hook": "test" } });
  writeChart(sandbox, { admin: KEPT_PASSWORD, settings, check, web: deployment() });
  file("shop/charts/sub/Chart.yaml", { apiVersion: "v2", name: "sub", version: "2.0.0" });
  file("shop/charts/sub/templates/migrate.yaml", job({ name: "migrate-{{ .Release.Revision }}" }));
  await helm(sandbox, "install", "app", "shop", "--set", "greeting=a");
  const deploy = async (greeting: string, ...flags: string[]) => {
    const { result, all } = await runJson(sandbox, [...DEPLOY, "--set", `greeting=${greeting}`, ...flags]);
    expect(result.outcome, all).toBe("succeeded");
    const jobs = (await list("Job")).filter(({ metadata }) => !metadata.deletionTimestamp);
    return [result.revision, ...jobs.map(({ metadata }) => metadata.name)];
  };

  expect(await deploy("a")).toEqual([2, "migrate-2"]);
  expect(await deploy("a")).toEqual([2, "migrate-2"]);
  await runJson(sandbox, ["plan", ...DEPLOY.slice(1), "--set", "greeting=b", "--save", "plan.json"]);
  expect(await deploy("b", "--plan", "plan.json")).toEqual([3, "migrate-3"]);
  // A number that a rollback has left is not used again.
  await runJson(sandbox, ["rollback", "app"]);
  expect(await deploy("c")).toEqual([5, "migrate-4"]);
  expect(await deploy("c", "--image", "web=busybox:1.37")).toEqual([6, "migrate-5"]);
  const { result } = await runJson(sandbox, ["history", "app"]);
  expect(result.at(-1).charts).toEqual([{ name: "app", chart: "shop", version: "1.0.0" }]);
});

const TYPED = `
{{- define "typed" }}
{{- if kindIs "map" . }}{ {{ range $key, $value := . }}{{ toJson $key }}: {{ include "typed" $value }}, {{ end }} }
{{- else if kindIs "slice" . }}[{{ range . }}{{ include "typed" . }}, {{ end }}]
{{- else }}{{ printf "%T %v" . . | quote }}{{ end }}
{{- end }}
apiVersion: example.com/v1
kind: Values
metadata: {name: {{ .Chart.Name }}}
spec: {{ include "typed" .Values }}
`;

test("values and --set reach a chart, an archive and a repository's chart just as Helm gives them", async ({
  sandbox,
}) => {
  const { file, folder } = sandbox;
  writeChart(sandbox, { typed: TYPED });
  file("shop/values.yaml", { dropped: 1, kept: { a: 1, b: 2 }, defaults: [1, 2] });
  file("shop/charts/sub/Chart.yaml", { apiVersion: "v2", name: "sub", version: "2.0.0" });
  file("shop/charts/sub/templates/deep/typed.yaml", TYPED);
  file(
    "one.yaml",
    'on: yes\nmode: 0644\nlarge: 12345678\nlist: [{a: 1, b: 2}, 3.5]\nkept: {a: ~}\nodd: "\\x7f\\u2028é😀"',
  );
  file("two.json", '{"kept": {"c": "1"}, "text": "first"}');
  const flags = [
    ["--values", "one.yaml", "--values", "two.json", "--set-string", "text=7,texts={1,true}"],
    ...[
      "tag=20240101,zero=0,padded=007,minus=-5,float=1.5,huge=9007199254740993,past=99999999999999999999",
      "yes=TRUE,dropped=null,empty=,text=lost,equals=a=b",
      String.raw`list[0].a=5,list[3]=x,defaults[1]=9,grid[1][1]=2,braces={1,b,},after=1,dotted\.key=a\,b`,
      "sub.count=3,global.port=1234567",
    ].map((text) => ["--set", text]),
  ].flat();
  const wanted = (await helm(sandbox, "template", "app", "shop", ...flags))
    .split(/^---$/m)
    .flatMap((text) => load(text) ?? []);
  expect(wanted).toMatchObject([{ spec: { count: "int64 3" } }, { spec: { tag: "int64 20240101" } }]);

  await helm(sandbox, "package", "shop", "-d", "repo");
  await helm(sandbox, "repo", "index", "repo");
  const server = createServer(({ url }, response) => response.end(readFileSync(join(folder, "repo", url!))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    await helm(sandbox, "repo", "add", "local", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
    const render = (...args: string[]) =>
      runJson(sandbox, ["render", "--chart", ...args], { bare: true, env: { KUBECONFIG: "/nowhere" } });
    for (const chart of [["shop"], ["repo/shop-1.0.0.tgz"], ["local/shop", "--chart-version", "^1"]]) {
      const { result, all } = await render(...chart, ...flags);
      expect(result.manifests, all).toEqual(wanted);
    }
    for (const chart of ["shop", "local/shop"]) expect((await render(chart, "--chart-version", "2.0.0")).code).toBe(2);
  } finally {
    server.close().closeAllConnections();
  }
  expect(existsSync(join(folder, "shop/templates/tiderun-prelude"))).toBe(false);
});

test("a missing helm, an old one and a missing chart are each named", async ({ sandbox }) => {
  writeChart(sandbox, { settings: configMap() });
  const problemWith = async (env: object, chart = "shop") =>
    (await runJson(sandbox, ["plan", "app", "--chart", chart], { env: { ...env } })).result.problems;
  expect(await problemWith({ PATH: sandbox.folder })).toMatchObject([{ code: "missing-program", source: "shop" }]);
  expect(await problemWith({}, "./gone")).toMatchObject([{ code: "unreadable-input", source: "./gone" }]);
  expect(await problemWith(withHelmScript(sandbox, "echo v3.16.4+g7877b45"))).toMatchObject([
    { code: "missing-program", message: expect.stringMatching(/v3\.16\.4.*--take-ownership/) },
  ]);
});
