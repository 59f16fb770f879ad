// Runs the user's own `helm`, version 3 or 4.
import { devNull } from "node:os";
import { join } from "node:path";
import { Refusal } from "../../model/problem.ts";
import { execProgram, type Finished } from "../program.ts";

/** `scratch` is a private folder that is deleted afterwards. `chart` is the chart as it was given. */
export type HelmRun = { chart: string; scratch: string; signal?: AbortSignal | undefined };

/** The oldest version that has `--take-ownership`, without which Helm refuses to render over objects that it did not make. */
const OLDEST = { major: 3, minor: 17 };

/** The environment without whatever would point Helm at a cluster, or make it print values. */
function environmentFor({ scratch }: HelmRun, server?: string): NodeJS.ProcessEnv {
  const isKept = (name: string): boolean => !/^(HELM_(KUBE|DEBUG|DRIVER|NAMESPACE)|KUBERNETES_)/i.test(name);
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => isKept(name))),
    KUBECONFIG: devNull,
    KUBECACHEDIR: join(scratch, "cache"),
    // Our own connection limits the requests.
    HELM_QPS: "1000",
    HELM_KUBEAPISERVER: server,
  };
}

export async function runHelm(
  run: HelmRun,
  args: readonly string[],
  { input, server }: { input?: string; server?: string } = {},
): Promise<Finished> {
  const { chart, signal } = run;
  const finished = await execProgram(["helm", ...args], {
    name: chart,
    input,
    signal,
    env: environmentFor(run, server),
  });
  if (finished) return finished;
  const message = "A chart needs helm, which is not on PATH";
  throw new Refusal({ code: "missing-program", source: chart, message, hint: "Install Helm 3.17 or later." });
}

/** The flags with which this helm's `lookup` and capabilities see a cluster. */
export async function clusterFlagsFor(run: HelmRun): Promise<string[]> {
  const { stdout } = await runHelm(run, ["version", "--short"]);
  const [version, major = Infinity, minor = 0] = /v(\d+)\.(\d+)[\w.]*/.exec(stdout.toString()) ?? [];
  if (Number(major) < OLDEST.major || (Number(major) === OLDEST.major && Number(minor) < OLDEST.minor)) {
    const message = `The helm on PATH is ${version}, which lacks --take-ownership`;
    const hint = `Install Helm ${OLDEST.major}.${OLDEST.minor} or later.`;
    throw new Refusal({ code: "missing-program", source: run.chart, message, hint });
  }
  // Helm 3 asks the cluster for its capabilities only with --validate, which Helm 4 refuses beside --dry-run.
  const validate = Number(major) === 3 ? ["--validate"] : [];
  // Our own dry run validates the objects, and masks what the server quotes.
  return ["--dry-run=server", ...validate, "--take-ownership", "--disable-openapi-validation"];
}
