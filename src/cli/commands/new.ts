import type { Command } from "commander";
import type { NewOptions, NewResult } from "../../commands/new.ts";
import type { AppAddress } from "../../generators/addresses.ts";
import { defineCommand } from "../command.ts";
import { flag, group, repeated, wholeNumber } from "../flag.ts";
import {
  clusterFlags,
  createNamespaceFlag,
  messageFlag,
  onFailureFlag,
  outputFlags,
  type OutputFlags,
  verdictFlags,
} from "../flags.ts";
import { connectionText } from "../next-steps.ts";
import { runOperation } from "../run.ts";
import type { Data } from "../task.ts";
import { stepsAfterDeploy } from "./deploy.ts";
import { exposureFlags, manifestsOf, pairIn } from "./generators-shared.ts";

type Flags = Omit<NewOptions, "images" | "env" | "secrets"> & OutputFlags & { env?: string[]; secrets?: string[] };

export function newCommand(): Command {
  return defineCommand("new", {
    summary: "Print a Deployment and a Service for an image, or deploy them",
    details: "Without --port it asks the image's registry which ports the image exposes.",
    flags: [
      flag("--name <name>", "the objects' name (default: the image's)"),
      flag("--replicas <count>", "how many pods (default: 1)").argParser(wholeNumber(0)),
      flag("--env <name=value>", "set a variable; repeatable").argParser(repeated),
      flag("--env-file <path>", "read variables from a file; repeatable", "envFiles").argParser(repeated),
      flag("--secret <name=value>", "set a variable through a Secret; repeatable", "secrets").argParser(repeated),
      ...exposureFlags("a port that the image listens on", flag("--no-expose", "make no Service")),
      ...group("Deploying", [
        flag("--deploy", "deploy the manifests, prune nothing, and print how to reach the app"),
        flag("--release <name>", "the release's name (default: the first Deployment's)"),
        createNamespaceFlag(),
        onFailureFlag(),
        messageFlag(),
        ...verdictFlags(),
      ]),
      ...clusterFlags(),
      ...outputFlags("yaml"),
    ],
    examples: {
      "Write manifests to keep": "new nginx:1.27 --replicas 2 > nginx.yaml",
      "Serve an image on a host": "new registry.example.com/shop:1.4 --host shop.example.com --deploy",
      "Give the port and the command": "new busybox:1.36 --port 8080 -- httpd -f -p 8080",
    },
  })
    .usage("[options] <images...> [-- COMMAND...]")
    .argument("<images...>", "each becomes a Deployment")
    .action(async (words: string[], flags: Flags) => {
      // Commander drops the dashes, and puts what follows them among the arguments.
      const command = process.argv.includes("--") ? process.argv.slice(process.argv.indexOf("--") + 1) : [];
      const images = words.slice(0, words.length - command.length);
      await runOperation({
        flags,
        subject: flags.deploy ? `Deploy of ${flags.release ?? flags.name ?? images.join(", ")}` : "Generating",
        readOnly: !flags.deploy,
        operation: async ({ env = [], secrets = [], ...options }) => {
          const { newApp } = await import("../../commands/new.ts");
          return newApp({
            ...options,
            images,
            command,
            env: Object.fromEntries(env.map((text) => pairIn(text, "--env"))),
            secrets: Object.fromEntries(secrets.map((text) => pairIn(text, "--secret"))),
          });
        },
        data: (result) => (flags.deploy ? addressTable(result) : manifestsOf(result)),
        // "Run it again" is not suggested, because printing this command line would print its secrets.
        nextSteps: (result) =>
          result.release ? stepsAfterDeploy(result.release, result).filter((step) => step.words !== "again") : [],
      });
    });
}

const ADDRESS_LABELS: Record<AppAddress["via"], string> = {
  ingress: "Through the Ingress",
  "load-balancer": "Through the load balancer",
  "node-port": "On any node, at port",
  cluster: "Inside the cluster",
};

function addressTable({ addresses = [], namespace }: NewResult): Data {
  const table = addresses.flatMap(({ object, via, address, protocol }) => {
    const row = [ADDRESS_LABELS[via], protocol === "TCP" ? address : `${address}/${protocol.toLowerCase()}`];
    if (via !== "cluster" || protocol !== "TCP") return [row];
    const port = Number(address.split(":")[1]);
    // A low port is forwarded from a high one, because only root may listen below 1024.
    const ports = port < 1024 ? `${8000 + port}:${port}` : String(port);
    const where = [`-n ${namespace}`, ...connectionText(process.argv.slice(2))].join(" ");
    return [row, ["From this machine", `kubectl port-forward ${object.toLowerCase()} ${ports} ${where}`]];
  });
  return { table };
}
