// Prints the tables of docs/checks.md: what the shipped statistics make of made-up rollouts, beside a fixed 99% rule.
import { type Outcome, type Scenario, shareFailed, simulateMany } from "../test/support/simulation.ts";

const runs = Number(process.argv[2] ?? 500);
if (!Number.isInteger(runs) || runs < 1)
  throw new Error(`The number of runs is a whole number, not ${process.argv[2]}.`);

const TRAFFIC = [
  { base: 0.001, rate: 200 },
  { base: 0.02, rate: 200 },
  { base: 0.001, rate: 5 },
  { base: 0.02, rate: 5 },
];
const OUTAGE = { share: 0.3, lasts: 300 };

type Row = [title: string, scenario: Partial<Scenario>, factor?: number];

const FALSE_ALARMS: Row[] = [
  ["No change", {}],
  ["Shared outage", { outage: OUTAGE }],
  [
    "Total outage, one stable pod, 60 s scrapes",
    { outage: { share: 1, lasts: 120 }, stablePods: 1, scrapeInterval: 60 },
  ],
  ["Shared bursts, 15 s", { bursts: { last: 15, shared: true } }],
  ["Pod bursts, 15 s", { bursts: { last: 15 } }],
  ["Pod bursts, 60 s", { bursts: { last: 60 } }],
  ["Pod bursts, 60 s, 60 s scrapes", { bursts: { last: 60 }, scrapeInterval: 60 }],
  ["Pod bursts, 60 s, two stable pods", { bursts: { last: 60 }, stablePods: 2 }],
  ["Pod bursts, 180 s", { bursts: { last: 180 } }],
  ["Watch period, no change", { watchPeriod: true }],
  ["Watch period, outage", { watchPeriod: true, outage: OUTAGE }],
];
const REGRESSIONS: Row[] = [
  ["3 times the errors", {}, 3],
  ["10 times", {}, 10],
  ["10 times, 60 s scrapes", { scrapeInterval: 60 }, 10],
  ["10 times, pod bursts of 15 s", { bursts: { last: 15 } }, 10],
  ["10 times, from the fifth minute", { from: 240 }, 10],
  ["10 times, within three minutes", { duration: 180 }, 10],
  ["10 times, watch period", { watchPeriod: true }, 10],
];

const percent = (share: number): string => String(Number((share * 100).toFixed(share < 0.1 ? 1 : 0)));
const printRow = (cells: readonly string[]): void => console.log(`| ${cells.join(" | ")} |`);

function printHead(cells: readonly string[]): void {
  console.log();
  printRow(cells);
  printRow(cells.map(() => "---"));
}

function printShares(title: string, rows: readonly Row[]): void {
  printHead([title, ...TRAFFIC.map(({ base, rate }) => `${base * 100}%, ${rate}/s`)]);
  for (const [name, scenario, factor = 1] of rows) {
    const cells = TRAFFIC.map((traffic) => {
      const outcomes = simulateMany({ ...traffic, candidate: traffic.base * factor, ...scenario }, runs);
      const fixed = (limit: number): number => outcomes.filter(({ badMinutes }) => badMinutes >= limit).length / runs;
      return `**${percent(shareFailed(outcomes))}** / ${percent(fixed(1))} / ${percent(fixed(5))}`;
    });
    printRow([name, ...cells]);
  }
}

function printCosts(): void {
  printHead(["Fails everything, at 30/s", "Seconds from showing to the verdict", "Failed requests by then"]);
  for (const scrapeInterval of [1, 15, 60]) {
    const outcomes = simulateMany({ rate: 30, base: 0.001, candidate: 1, scrapeInterval, duration: 180 }, runs);
    const spread = (measure: (outcome: Outcome) => number): string => {
      const sorted = outcomes.map(measure).toSorted((a, b) => a - b);
      return [0.5, 0.95, 1].map((quantile) => sorted[Math.ceil(quantile * runs) - 1]).join(" / ");
    };
    const delays = spread(({ failedAt = Infinity, shownAt = 0 }) => failedAt - shownAt);
    printRow([`${scrapeInterval} s scrapes`, delays, spread(({ errors }) => errors)]);
  }
}

console.log(`${runs} runs for each figure. Shares are tiderun / a fixed 99% rule / that rule with five bad minutes.`);
printShares("False alarms, %", FALSE_ALARMS);
printShares("Caught, %", REGRESSIONS);
console.log("\nMedian / 95th percentile / worst.");
printCosts();
