// How each tool deploys a folder of manifests and waits for the result.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CONTEXT } from "../rig/credentials.ts";

/** `chart` is a Helm chart whose `templates` folder holds the plain manifests. */
export type Job = { chart: string; namespace: string };
/** The commands are run one after another, and timed together. */
export type Tool = { name: string; commands: (job: Job) => string[][] };

const manifestsOf = ({ chart }: Job): string => join(chart, "templates");

export function writeChart(chart: string, yaml: string): void {
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n");
  writeFileSync(join(chart, "templates", "app.yaml"), yaml);
}

/** `cli` is the command line that starts tiderun. */
export function tiderun(cli: string[]): Tool {
  return {
    name: "tiderun",
    // No peer waits to see that a ready container stays up, so that wait is left out.
    commands: (job) => [[...cli, "deploy", "app", "-n", job.namespace, "-f", manifestsOf(job), "--settle", "0s"]],
  };
}

export const PEERS: Tool[] = [
  {
    name: "kubectl",
    commands: (job) => [
      ["kubectl", "apply", "--server-side", "-n", job.namespace, "-f", manifestsOf(job)],
      // One process for all of the Deployments is kubectl's quickest way.
      ["kubectl", "rollout", "status", "deployment", "-n", job.namespace],
    ],
  },
  {
    name: "helm",
    commands: (job) => [
      ["helm", "upgrade", "--install", "--wait", "--timeout", "30m", "app", job.chart, "-n", job.namespace],
    ],
  },
  {
    name: "kapp",
    commands: (job) => [["kapp", "deploy", "--yes", "-a", "app", "-n", job.namespace, "-f", manifestsOf(job)]],
  },
  { name: "krane", commands: (job) => [["krane", "deploy", job.namespace, CONTEXT, "-f", manifestsOf(job)]] },
];
