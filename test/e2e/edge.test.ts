import { countingApp, httpRoute, openEdge } from "../support/edge.ts";
import { containerTest, expect, service, until } from "../support/index.ts";

containerTest("the rig's Gateway carries requests, and its Prometheus counts the same", async ({ sandbox, skip }) => {
  const [edge] = await Promise.all([openEdge(sandbox, skip), openEdge(sandbox, skip)]);
  await sandbox.apply([countingApp({ version: "v7", failing: 0.5 }), service(), httpRoute(edge)]);
  const stream = await edge.stream({ rate: 30 });
  await until(() => stream.answers.length >= 60);
  const answers = await stream.stop();
  expect(new Set(answers.map(({ status, body }) => `${status} ${body}`))).toEqual(new Set(["200 v7", "500 v7"]));

  const query = encodeURIComponent(`http_requests_total{namespace="${sandbox.namespace}", code="500"}`);
  const path = `/api/v1/namespaces/edge/services/prometheus:9090/proxy/api/v1/query?query=${query}`;
  const failed = answers.filter(({ status }) => status === 500).length;
  await until(async () => Number((await sandbox.api("GET", path)).data.result[0].value[1]) >= failed);
});
