// A deploy costs what it changes. Times are left to the benchmark.
import type { Seen } from "../support/fault-proxy.ts";
import { isRenewal, type Trial, trialIn } from "../support/fault-trial.ts";
import { configMap, deployment, expect, IMAGE, OTHER_IMAGE, secret, service, test } from "../support/index.ts";

/** Ten objects for each part. Only the first has a pod, and takes `image`. */
function release(parts: number, image = IMAGE) {
  return Array.from({ length: parts }, (_, part) => {
    const name = `part-${part}`;
    const maps = Array.from({ length: 7 }, (_, index) => configMap({ name: `${name}-${index}` }));
    const envFrom = [
      { secretRef: { name } },
      ...maps.map(({ metadata }) => ({ configMapRef: { name: metadata.name } })),
    ];
    const own = part === 0 ? { image } : { replicas: 0 };
    return [...maps, secret({ name }), service({ name }), deployment({ name, container: { envFrom }, ...own })];
  }).flat();
}

/** Without the lock's renewals, whose number depends only on how slow the machine is. */
async function requestsOf({ deploy, proxy, via }: Trial, manifests: object[], ...flags: string[]): Promise<Seen[]> {
  const before = proxy.requests.length;
  const { code, stderr } = await deploy(manifests, ...via, ...flags);
  expect(code, stderr).toBe(0);
  return proxy.requests.slice(before).filter((request) => !isRenewal(request));
}

const nameOf = ({ method, path, query, watch }: Seen) =>
  `${watch ? "WATCH" : method} ${path.replace(/.*tiderun-test-\w+\/|\.v\d.*/g, "")}${query.has("dryRun") ? " (dry run)" : ""}`;

/** How often a rollout is asked about, and whether its watches are ever needed, depends on how long it takes. */
const isFixed = ({ method, watch, path }: Seen) =>
  !watch && !(method === "GET" && /\/(events|deployments\/part-0)$/.test(path));

test.concurrent(
  "an unchanged or one-image deploy costs the same for 300 objects as for 60",
  async ({ sandbox, onTestFinished }) => {
    const trial = await trialIn(sandbox, { onTestFinished });
    const costs = [];
    for (const parts of [6, 30]) {
      await requestsOf(trial, release(parts));
      const unchanged = await requestsOf(trial, release(parts));
      const oneImage = await requestsOf(trial, release(parts, OTHER_IMAGE));

      expect(unchanged.length).toBeLessThanOrEqual(30);
      expect(unchanged.filter(({ write, path }) => write && !path.includes("/leases")).map(nameOf)).toEqual([]);
      const named = oneImage.filter(({ method, path }) => method !== "GET" && path.includes("/part-")).map(nameOf);
      expect(named).toEqual(["PATCH deployments/part-0 (dry run)", "PATCH deployments/part-0"]);
      expect(oneImage.filter(({ watch }) => watch).length).toBeLessThanOrEqual(4);
      costs.push([unchanged, oneImage.filter(isFixed)].map((requests) => requests.map(nameOf).toSorted()));
    }
    expect(costs[1]).toEqual(costs[0]);
    expect(trial.proxy.connections()).toBe(6);
  },
);

test.concurrent(
  "a first deploy makes two requests for each object, within --concurrency",
  async ({ sandbox, onTestFinished }) => {
    const trial = await trialIn(sandbox, { onTestFinished });
    const { proxy } = trial;
    let most = 0;
    proxy.rewrite(() => {
      most = Math.max(most, proxy.requests.filter(({ method, status }) => method === "PATCH" && !status).length);
    });
    const maps = Array.from({ length: 100 }, (_, index) => configMap({ name: `map-${index}` }));

    expect((await requestsOf(trial, maps, "--concurrency", "5")).length).toBeLessThanOrEqual(2 * maps.length + 20);
    expect(most).toBeGreaterThan(1);
    expect(most).toBeLessThanOrEqual(5);
  },
);
