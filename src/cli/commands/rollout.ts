import { type Command, Option } from "commander";
import type { RolloutUndoOptions } from "../../commands/rollout/undo.ts";
import { type CommandText, defineCommand } from "../command.ts";
import { flag, wholeNumber } from "../flag.ts";
import { verdictFlags } from "../flags.ts";
import { runOperation } from "../run.ts";
import { rolloutHistoryCommand } from "./rollout-history.ts";
import {
  fieldManagerFlag,
  ignoredFieldManagerFlag,
  type WorkloadCommandRun,
  runWorkloadCommand,
  stepsAfter,
  TARGETS,
  targetsText,
  workloadCommand,
  type WorkloadFlags,
} from "./rollout-shared.ts";

function statusCommand(): Command {
  return workloadCommand("status", {
    summary: "Wait for a rollout's verdict, and say why if it fails",
    details: "It changes nothing.",
    writes: false,
    formats: [],
    flags: [
      flag("--revision <number>", "fail unless this revision is, and stays, the current one").argParser(wholeNumber(0)),
      flag("--watch=false", "look once; exits 70 if the rollout is still under way", "once"),
      new Option("-w, --watch").hideHelp(),
      new Option("--watch=true").hideHelp(),
      ...verdictFlags().filter(({ long }) => long !== "--no-wait"),
    ],
    examples: {
      "Wait for a rollout that another tool started": "rollout status deployment/web -n prod",
      "See how an app's workloads are doing now": "rollout status -l app=shop --watch=false",
    },
  })
    .argument(...TARGETS)
    .action(async (targets: string[], { once, ...flags }: WorkloadFlags & { once?: boolean; revision?: number }) => {
      await runOperation({
        flags,
        subject: `Rollout of ${targetsText(targets, flags)}`,
        operation: async (options) => {
          const { rolloutStatus } = await import("../../commands/rollout/status.ts");
          return rolloutStatus({ ...options, targets, watch: !once, stdin: process.stdin });
        },
        nextSteps: stepsAfter,
      });
    });
}

function verb(name: string, subject: string, text: CommandText, operation: WorkloadCommandRun["operation"]): Command {
  return workloadCommand(name, { flags: verdictFlags(), ...text, writes: true })
    .argument(...TARGETS)
    .action((targets: string[], flags: WorkloadFlags, command: Command) =>
      runWorkloadCommand({ subject, targets, flags, command, operation }),
    );
}

function undoCommand(): Command {
  const text = {
    summary: "Go back to an earlier pod template, and verify it",
    details: "It skips revisions that are known to have failed, and ends a pause.",
    flags: [flag("--to-revision <number>", "go to this revision").argParser(wholeNumber(0)), ...verdictFlags()],
    examples: {
      "Go back": "rollout undo deployment/web -n prod",
      "Print the object as it would be at revision 3": "rollout undo sts/db --to-revision 3 --dry-run -o yaml",
    },
  };
  return verb("undo", "Undo", text, async (options: RolloutUndoOptions) =>
    (await import("../../commands/rollout/undo.ts")).rolloutUndo(options),
  );
}

function pauseCommand(): Command {
  const text = {
    summary: "Stop a rollout where it is, and hold back later ones",
    details: "No running pod is touched.",
    flags: [ignoredFieldManagerFlag()],
    examples: { "Hold a StatefulSet's update": "rollout pause sts/db -n prod" },
  };
  return verb("pause", "Pause", text, async (options) =>
    (await import("../../commands/rollout/pause.ts")).rolloutPause(options),
  );
}

function resumeCommand(): Command {
  const text = {
    summary: "End a pause, and verify the rollout",
    flags: [ignoredFieldManagerFlag(), ...verdictFlags()],
    examples: { "Go on": "rollout resume sts/db -n prod" },
  };
  return verb("resume", "Resume", text, async (options) =>
    (await import("../../commands/rollout/pause.ts")).rolloutResume(options),
  );
}

function restartCommand(): Command {
  const text = {
    summary: "Replace every pod by a rolling update, and verify it",
    details: "The pods of an OnDelete workload are deleted one at a time.",
    flags: [fieldManagerFlag(), ...verdictFlags()],
    examples: {
      "Restart one workload": "rollout restart deployment/web -n prod",
      "Restart an app's DaemonSets": "rollout restart ds -l app=logs",
    },
  };
  return verb("restart", "Restart", text, async (options) =>
    (await import("../../commands/rollout/restart.ts")).rolloutRestart(options),
  );
}

function retryCommand(): Command {
  const text = {
    summary: "Give a failed rollout a new attempt, and verify it",
    details: "The revision stays the same, and ready pods are left alone.",
    examples: { "Try again, now that the missing image is pushed": "rollout retry deployment/web -n prod" },
  };
  return verb("retry", "Retry", text, async (options) =>
    (await import("../../commands/rollout/retry.ts")).rolloutRetry(options),
  );
}

export function rolloutCommand(): Command {
  const command = defineCommand("rollout", {
    summary: "Watch, undo, pause or restart one workload, whoever deployed it",
    details: "Each command works alike on Deployments, StatefulSets and DaemonSets.",
    examples: {
      "Find out why a rollout is stuck": "rollout status deployment/web",
      "Go back": "rollout undo deployment/web",
    },
  });
  const verbs = [
    statusCommand,
    rolloutHistoryCommand,
    undoCommand,
    pauseCommand,
    resumeCommand,
    restartCommand,
    retryCommand,
  ];
  for (const build of verbs) command.addCommand(build());
  return command;
}
