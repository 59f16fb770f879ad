import type { Command } from "commander";
import type { ExposeOptions } from "../../commands/expose.ts";
import { defineCommand } from "../command.ts";
import { flag } from "../flag.ts";
import { clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";
import { exposureFlags, manifestsOf, sourceFlags, splitFiles, targetIn } from "./generators-shared.ts";

export function exposeCommand(): Command {
  return defineCommand("expose", {
    summary: "Print a Service, and an Ingress, for a workload",
    details: "It changes nothing. With -f it reads the workload from files, and needs no cluster.",
    flags: [
      flag("--name <name>", "the new objects' name (default: the workload's)"),
      ...exposureFlags(
        "the Service's port (default: the container's)",
        flag("--target-port <port>", "the container's port, by number or name (default: the one it declares)"),
      ),
      ...sourceFlags(),
      ...clusterFlags(),
      ...outputFlags("yaml"),
    ],
    examples: {
      "Put port 80 in front of a live Deployment": "expose deployment/web --port 80",
      "Write a Service and an Ingress for a file": "expose -f web.yaml --host shop.example.com > expose.yaml",
      "Write only an Ingress": "expose service/web --host shop.example.com --tls-secret shop-tls",
    },
  })
    .usage("[options] [TYPE/NAME]")
    .argument(
      "[workload...]",
      "a Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController, Pod or Service",
    )
    .action(async (typed: string[], flags: ExposeOptions & OutputFlags) => {
      const { words, files } = splitFiles(typed, flags.files);
      await runOperation({
        flags,
        subject: "Generating",
        readOnly: true,
        operation: async (options) => {
          const { expose } = await import("../../commands/expose.ts");
          return expose({ ...options, files, target: targetIn(words), stdin: process.stdin });
        },
        data: manifestsOf,
      });
    });
}
