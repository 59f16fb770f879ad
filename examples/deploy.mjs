// Manifests written as code. Usage: node examples/deploy.mjs NAMESPACE IMAGE
import { deploy } from "tiderun";

const [namespace, image] = process.argv.slice(2);
const labels = { app: "web" };

const container = {
  name: "web",
  image,
  command: ["sh", "-c", "echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"],
  readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 },
};
const deployment = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers: [container] } },
  },
};
const service = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web" },
  spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] },
};

const stop = new AbortController();
process.once("SIGINT", () => stop.abort());

const result = await deploy({
  release: "shop",
  namespace,
  objects: [deployment, service],
  timeout: "5m",
  signal: stop.signal,
  onEvent(event) {
    if (event.type === "applied") console.log(`${event.action} ${event.object.kind}/${event.object.name}`);
  },
});

for (const { code, message } of result.problems) console.log(`${code}: ${message}`);
if (result.rollback) console.log(`Rollback to revision ${result.rollback.toRevision} ${result.rollback.outcome}`);
console.log(`Deploy ${result.outcome}`);
process.exitCode = result.outcome === "succeeded" ? 0 : 1;
