import type { Command } from "commander";
import type { ControllerOptions, LogEntry } from "../../controller/controller.ts";
import { defineCommand } from "../command.ts";
import { flag, group } from "../flag.ts";
import { clusterFlags, verdictFlags } from "../flags.ts";

async function runController(flags: ControllerOptions): Promise<void> {
  const [{ controller }, { exitCodeOf }, { stdout }, { jsonText }, { catchSignals }] = await Promise.all([
    import("../../controller/controller.ts"),
    import("../exit-codes.ts"),
    import("../print/output.ts"),
    import("../print/text.ts"),
    import("../signals.ts"),
  ]);
  const onLog = (entry: LogEntry): void => stdout.write(jsonText(entry));
  const signals = catchSignals(() => onLog({ time: new Date().toISOString(), level: "info", message: "stopping" }));
  const result = await controller({ ...flags, signal: signals.signal, onLog });
  signals.release();
  // A signal is the normal way to end the controller, so it exits 0 even if it had not yet started.
  if (result.outcome === "interrupted") return;
  for (const { code, message, hint } of result.problems) {
    onLog({ time: new Date().toISOString(), level: "error", message, code, hint });
  }
  process.exitCode = exitCodeOf(result);
}

export function controllerCommand(): Command {
  return defineCommand("controller", {
    summary: "Keep watch, and roll back annotated workloads that other tools change",
    details:
      'It acts on Deployments, StatefulSets and DaemonSets that have tiderun.dev/auto-rollback: "true" or ' +
      'tiderun.dev/rollback-to: "N". It logs JSON to stdout, and runs until it is stopped. Of several, one leads.',
    flags: [
      flag("-A, --all-namespaces", "look after every namespace; -n then says where the leader's Lease is"),
      flag("--listen <address>", "serve /healthz and /metrics on HOST:PORT, or :PORT"),
      ...verdictFlags().filter(({ long }) => long === "--max-restarts" || long === "--settle"),
      ...group("Verdict", [
        flag("--grace <duration>", "how long a missing Secret or the like may take to appear (default: 2m)"),
      ]),
      ...clusterFlags(),
    ],
    examples: {
      "Look after one namespace": "controller -n prod",
      "Look after all of them, with metrics": "controller -A -n tiderun --listen :8080",
    },
  }).action(runController);
}
