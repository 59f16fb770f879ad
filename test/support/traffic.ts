import { randomUUID } from "node:crypto";
import { until } from "../../rig/shell.ts";
import { IMAGE } from "./manifests.ts";
import type { Objects } from "./objects.ts";
import { type Running, succeeds } from "./process.ts";

/** `answers` has every body in order, with "FAILED" for a request that failed. */
export type Tally = { total: number; failed: number; answers: string[]; counts: Record<string, number> };

export type Stream = {
  /** Resolves once a request has had this answer. */
  saw: (answer: string) => Promise<void>;
  stop: () => Promise<Tally>;
};

/** Requests to a Service's first port from a pod, `client`, so that they take the route that real ones do. */
export type Traffic = {
  /** The body of one answer, trimmed. Rejects if the request fails. */
  request: (service: string, path?: string) => Promise<string>;
  /** About ten requests a second, from the first one that succeeds. */
  stream: (service: string, path?: string) => Promise<Stream>;
};

const FAILED = "FAILED";
const FETCH = 'timeout 10 wget -qO- "$0"';

function tally(output: string): Tally {
  const answers = output.split("\n").filter(Boolean);
  const counts: Record<string, number> = {};
  for (const answer of answers) counts[answer] = (counts[answer] ?? 0) + 1;
  return { total: answers.length, failed: counts[FAILED] ?? 0, answers, counts };
}

export function trafficFor({ apply, get }: Objects, kubectl: (args: string[]) => Running): Traffic {
  let client: Promise<void> | undefined;

  async function startClient(): Promise<void> {
    const containers = [{ name: "client", image: IMAGE, command: ["sh", "-c", "sleep 86400 & wait"] }];
    const spec = { containers, terminationGracePeriodSeconds: 0 };
    await apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "client" }, spec });
    await until(async () => (await get("Pod/client")).status.phase === "Running", { what: "the client pod" });
  }

  async function run(script: string, argument: string): Promise<Running> {
    await (client ??= startClient());
    return kubectl(["exec", "client", "--", "sh", "-c", script, argument]);
  }

  async function urlOf(service: string, path = "/"): Promise<string> {
    const { clusterIP, ports } = (await get(`Service/${service}`)).spec;
    return `http://${clusterIP}:${ports[0].port}${path}`;
  }

  async function request(service: string, path?: string): Promise<string> {
    return (await succeeds(await run(FETCH, await urlOf(service, path)))).trim();
  }

  return {
    request,
    async stream(service, path) {
      // A request that is sent before the Service has a route hangs until its time is up.
      await until(async () => (await get(`Endpoints/${service}`)).subsets[0].addresses);
      await until(() => request(service, path), { what: `an answer from Service/${service}` });
      const stopFile = `/tmp/${randomUUID()}`;
      const loop = `until [ -e ${stopFile} ]; do ${FETCH} || echo ${FAILED}; echo; sleep 0.1; done`;
      const sender = await run(loop, await urlOf(service, path));
      await sender.printed("\n");
      return {
        saw: (answer) => sender.printed(`${answer}\n`),
        async stop() {
          await succeeds(await run('touch "$0"', stopFile));
          return tally(await succeeds(sender));
        },
      };
    },
  };
}
