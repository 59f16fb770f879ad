// One new image in many environments of one wave, against one environment, and against a loop over kubectl.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkDeployed, SMALL, yamlOf } from "./app.ts";
import { type Arena, inArena, type Setting } from "./arena.ts";
import { median } from "./measure.ts";
import { count, figure, table } from "./tables.ts";

type Plan = Setting & { cli: string[]; repeats: number; scale: number; peers: { name: string }[] };

type Row = { tool: string; namespaces: string[]; command: string[]; samples: Awaited<ReturnType<Arena["time"]>>[] };

/** Gives each namespace an environment, with a context of its own. */
function writeProject({ scratch }: Plan, namespaces: string[]): void {
  const path = join(scratch, "kubeconfig");
  const config = JSON.parse(readFileSync(path, "utf8"));
  const contexts = namespaces.map((name) => ({ name, context: { ...config.contexts[0].context, namespace: name } }));
  writeFileSync(path, JSON.stringify({ ...config, contexts: [...config.contexts, ...contexts] }));
  const environments = Object.fromEntries(namespaces.map((name) => [name, { context: name }]));
  writeFileSync(
    join(scratch, "tiderun.yaml"),
    JSON.stringify({ release: "app", sources: [{ files: ["app.yaml"] }], environments }),
  );
}

function kubectlLoop(contexts: string[]): string[] {
  const body =
    'kubectl --context "$c" apply --server-side -f app.yaml; kubectl --context "$c" rollout status deployment';
  return ["sh", "-ec", `for c in ${contexts.join(" ")}; do ${body}; done`];
}

export function manyEnvironments(plan: Plan): Promise<string> {
  const many = Math.max(2, Math.ceil(20 * plan.scale));
  const tiderun = (names: string[]): string[] => [
    ...plan.cli,
    "deploy",
    ...names.flatMap((name) => ["--env", name]),
    "--settle",
    "0s",
  ];
  return inArena(plan, async (arena) => {
    const rows: Row[] = [];
    for (const [tool, size, command] of [
      ["tiderun", 1, tiderun],
      ["tiderun", many, tiderun],
      ["A shell loop over kubectl", many, kubectlLoop],
    ] as const) {
      if (command === kubectlLoop && !plan.peers.some(({ name }) => name === "kubectl")) continue;
      const namespaces = await Promise.all(Array.from({ length: size }, arena.newNamespace));
      rows.push({ tool, namespaces, command: command(namespaces), samples: [] });
    }
    writeProject(
      plan,
      rows.flatMap(({ namespaces }) => namespaces),
    );

    // The first round creates the objects, and is not timed. Each later one changes one image.
    for (let round = 0; round <= plan.repeats; round++) {
      const app = { ...SMALL, changed: round % 2 === 1 };
      writeFileSync(join(plan.scratch, "app.yaml"), yamlOf(app));
      for (const { namespaces, command, samples } of rows) {
        if (round === 0) await arena.run(command);
        else samples.push(await arena.time([command]));
        for (const namespace of namespaces) await checkDeployed(arena.api, namespace, app);
      }
    }

    const secondsOf = ({ samples }: Row): number => median(samples.map(({ seconds }) => seconds));
    const cells = rows.map((row) => [
      row.tool,
      count(row.namespaces.length),
      figure(secondsOf(row)),
      figure(secondsOf(row) / secondsOf(rows[0]!)),
      count(median(row.samples.map(({ requests }) => requests))),
      count(Math.max(...row.samples.map(({ megabytes }) => megabytes))),
    ]);
    const header = ["Tool", "Environments", "Seconds", "Times one's", "Requests", "Peak MB"];
    const title = `One image in ${many} environments of 12 objects, ${plan.delay} ms away`;
    return table(
      title,
      header,
      cells,
      rows.flatMap(({ samples }) => samples),
    );
  });
}
