// The benchmark's output, as Markdown.
import { type Deploy, DEPLOYS, type Sample } from "./arena.ts";
import { median } from "./measure.ts";

/** How many times faster than kubectl each deploy should be, 40 ms away, by the number of objects. */
const TARGETS: Record<number, number[]> = { 12: [1.5, 3.5, 1.8], 1000: [4, 65, 50] };

export const count = (value: number): string => value.toLocaleString("en-US", { maximumFractionDigits: 0 });
export const figure = (value: number): string => (value >= 100 ? count(value) : value.toPrecision(value < 1 ? 2 : 3));
export const against = (target: string, isMet: boolean): string => `${target}: ${isMet ? "met" : "missed"}`;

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

function targetFor(objects: number, delay: number, deploy: Deploy): number | undefined {
  if (delay === 0 && objects === 12) return 1;
  return delay === 40 ? TARGETS[objects]?.[DEPLOYS.indexOf(deploy)] : undefined;
}

export function raceTable(objects: number, delay: number, samples: Sample[]): string {
  const tools = [...new Set(samples.map(({ tool }) => tool))];
  const rows = DEPLOYS.flatMap((deploy) =>
    tools.map((tool) => {
      const { seconds, requests, megabytes, runs } = summarise(samples, deploy, tool);
      const ratio = seconds / summarise(samples, deploy).seconds;
      const target = tool === "kubectl" ? targetFor(objects, delay, deploy) : undefined;
      return [
        deploy,
        tool,
        figure(seconds),
        tool === "tiderun" ? "" : figure(ratio),
        target ? against(String(target), ratio >= target) : "",
        ...[requests, megabytes, runs].map(count),
      ];
    }),
  );
  const header = ["Deploy", "Tool", "Seconds", "Times tiderun's", "Target", "Requests", "Peak MB", "Runs"];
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
      against("12 times, 500 MB", time <= 12 && memory <= 12 && b.megabytes < 500),
    ];
  });
  return table(title, ["Deploy", "Seconds", "Peak MB", "Requests", "Target"], rows, [...few, ...many]);
}
