import type { Command } from "commander";
import type { ExposeOptions } from "../../commands/expose.ts";
import { idOf, nameOf } from "../../model/object.ts";
import { defineCommand } from "../command.ts";
import { flag } from "../flag.ts";
import { clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import { namesOf } from "../names.ts";
import { runOperation } from "../run.ts";
import { exposureFlags, manifestsOf, sourceFlags, splitFiles, targetIn } from "./generators-shared.ts";
import { ignoredFieldManagerFlag } from "./rollout-shared.ts";

export function exposeCommand(): Command {
  return defineCommand("expose", {
    summary: "Print a Service, and an Ingress, for a workload",
    details: "It changes nothing. With -f it reads the workload from files, and needs no cluster.",
    flags: [
      flag("--name <name>", "the new objects' name (default: the workload's)"),
      flag("-l, --labels <labels>", "the new objects' labels, as app=web,tier=front"),
      flag("--dry-run", "no effect, since it only prints").hideHelp(),
      flag("--dry-run=client", "no effect, since it only prints", "dryRun").hideHelp(),
      ignoredFieldManagerFlag(),
      ...exposureFlags(
        "the Service's port (default: the container's)",
        flag("--target-port <port>", "the container's port, by number or name (default: the one it declares)"),
        flag("--protocol <protocol>", "TCP, UDP or SCTP, for the ports that name none"),
        flag("--selector <labels>", "the pods to select, as app=web,tier=front (default: the workload's)"),
        flag("--cluster-ip <address>", "the Service's address, or None for a headless one"),
        flag("--external-ip <address>", "a further address at which the nodes accept its traffic"),
        flag("--load-balancer-ip <address>", "the address to ask of the load balancer"),
        flag("--session-affinity <affinity>", "None or ClientIP"),
      ),
      ...sourceFlags(),
      ...clusterFlags(),
      ...outputFlags("yaml", "name"),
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
          const result = await expose({ ...options, files, target: targetIn(words), stdin: process.stdin });
          const names = result.manifests.map(nameOf).join(" and ");
          const message = `Printed ${names}, and created nothing. To create, deploy the output or pipe it to kubectl apply -f -.`;
          if (result.outcome === "succeeded") options.onEvent({ type: "note", message });
          return result;
        },
        data: flags.output === "name" ? ({ manifests }) => namesOf(manifests.map(idOf)) : manifestsOf,
      });
    });
}
