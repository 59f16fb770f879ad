// Runs before each file. The library and every child process then see the test cluster and nothing else.
import { inject } from "vitest";

const DISTURBING =
  /^((https?|all|no)_proxy|KUBERNETES_.*|KRANE_.*|STATSD_.*|GITHUB_.*|CI|FORCE_COLOR|NO_COLOR|NODE_EXTRA_CA_CERTS)$/i;

for (const name of Object.keys(process.env)) {
  if (DISTURBING.test(name)) delete process.env[name];
}
process.env.KUBECONFIG = inject("target").kubeconfig;
process.env.PATH = inject("target").path;
