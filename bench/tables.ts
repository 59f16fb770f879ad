// The benchmark's output, as Markdown.
import { type Deploy, DEPLOYS, type Sample } from "./arena.ts";
import { median } from "./measure.ts";

export const count = (value: number): string => value.toLocaleString("en-US", { maximumFractionDigits: 0 });
export const figure = (value: number): string => (value >= 100 ? count(value) : value.toPrecision(value < 1 ? 2 : 3));

export function table(title: string, header: string[], rows: string[][], samples: { wasIdle: boolean }[]): string {
  const lines = [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  const busy = samples.filter(({ wasIdle }) => !wasIdle).length;
  const caveat = busy > 0 ? ["", `${busy} of these ${samples.length} runs began on a busy machine.`] : [];
  return [`### ${title}`, "", ...lines, ...caveat, "", ""].join("\n");
}

export type Summary = { seconds: number; requests: number; megabytes: number; runs: number };

export function summarise(samples: Sample[], deploy: Deploy, tool = "tiderun"): Summary {
  const own = samples.filter((sample) => sample.tool === tool && sample.deploy === deploy);
  return {
    seconds: median(own.map(({ seconds }) => seconds)),
    requests: median(own.map(({ requests }) => requests)),
    megabytes: Math.max(...own.map(({ megabytes }) => megabytes)),
    runs: own.length,
  };
}

export function raceTable(objects: number, delay: number, samples: Sample[]): string {
  const tools = [...new Set(samples.map(({ tool }) => tool))];
  const rows = DEPLOYS.flatMap((deploy) =>
    tools.map((tool) => {
      const { seconds, requests, megabytes, runs } = summarise(samples, deploy, tool);
      const ratio = seconds / summarise(samples, deploy).seconds;
      return [
        deploy,
        tool,
        figure(seconds),
        tool === "tiderun" ? "" : figure(ratio),
        ...[requests, megabytes, runs].map(count),
      ];
    }),
  );
  const header = ["Deploy", "Tool", "Seconds", "Times tiderun's", "Requests", "Peak MB", "Runs"];
  return table(`${count(objects)} objects, ${delay ? `${delay} ms away` : "no delay"}`, header, rows, samples);
}

/** For two sets of tiderun's deploys, of which the second has ten times the work. */
export function growthTable(title: string, few: Sample[], many: Sample[]): string {
  const rows = [...new Set(many.map(({ deploy }) => deploy))].map((deploy) => {
    const [a, b] = [summarise(few, deploy), summarise(many, deploy)];
    const [time, memory] = [b.seconds / a.seconds, b.megabytes / a.megabytes];
    return [
      deploy,
      `${figure(b.seconds)} / ${figure(a.seconds)} = ${figure(time)}`,
      `${count(b.megabytes)} / ${count(a.megabytes)} = ${figure(memory)}`,
      `${count(b.requests)} / ${count(a.requests)}`,
    ];
  });
  return table(title, ["Deploy", "Seconds", "Peak MB", "Requests"], rows, [...few, ...many]);
}
