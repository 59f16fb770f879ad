import { configMap, containerTest, expect, IMAGE, test, until } from "../support/index.ts";

const SERVE = 'trap exit TERM; echo "$GREETING|$PASSWORD|$FILED" >/tmp/index.html; httpd -f -p 8080 -h /tmp & wait';
const app = (...flags: string[]) => ["new", IMAGE, "--name", "web", ...flags, "--", "sh", "-c", SERVE];

containerTest("it serves users' values as they were typed, and updates with no failed request", async ({ sandbox }) => {
  const { tiderun, traffic, file, namespace } = sandbox;
  const flags = ["--port", "80:8080", "--deploy", "--secret", "PASSWORD=pa$$ 0755"];
  flags.push("--env-file", file("app.env", "# settings\r\nFILED='x: {y}'\r\nGREETING=overridden\r\n"));
  const first = await tiderun(app(...flags, "--env", "GREETING=no $(FILED) $$"));
  expect(first.code, first.stderr).toBe(0);
  expect(first.stdout).toContain(`web.${namespace}.svc:80`);
  expect(first.stdout).toContain(`kubectl port-forward service/web 8080:80 -n ${namespace}`);

  const stream = await traffic.stream("web");
  await stream.saw("no $(FILED) $$|pa$$ 0755|x: {y}");
  const second = await tiderun(app(...flags, "--env", "GREETING=v2", "-o", "json"));
  expect(second.code, second.stderr).toBe(0);
  expect(first.stdout + first.stderr + second.stdout + second.stderr).not.toContain("0755");
  await stream.saw("v2|pa$$ 0755|x: {y}");
  await until(async () => (await sandbox.list("Pod", "app=web")).length === 1);
  expect((await stream.stop()).failed).toBe(0);
});

test("--deploy prunes nothing, and gives each way in", async ({ tiderun, deploy, get, namespace }) => {
  await deploy(configMap());
  const flags = "--port 8080 --type nodeport --host shop.example.com --tls-secret tls --ingress-class nginx";
  const { code, stdout, stderr } = await tiderun(
    app(...flags.split(" "), "--deploy", "--release", "app", "-o", "json"),
  );
  expect(code, stderr).toBe(0);
  expect(await get("ConfigMap/settings")).toBeDefined();
  expect(JSON.parse(stdout).addresses).toMatchObject([
    { via: "ingress", address: "https://shop.example.com/" },
    { via: "node-port", address: String((await get("Service/web")).spec.ports[0].nodePort) },
    { via: "cluster", address: `web.${namespace}.svc:8080` },
  ]);
});

test("a secret with no name is refused, and not repeated", async ({ tiderun }) => {
  const { code, stdout, stderr } = await tiderun(app("--port", "80", "--secret", "hunter2"));
  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toContain("Each --secret must be NAME=VALUE");
  expect(stderr).not.toContain("hunter2");
});
