import type { Command } from "commander";
import { abortCommand } from "./abort.ts";
import { addonsCommand } from "./addons.ts";
import { completionCommand } from "./completion.ts";
import { controllerCommand } from "./controller.ts";
import { deleteCommand } from "./delete.ts";
import { deployCommand } from "./deploy.ts";
import { driftCommand } from "./drift.ts";
import { exportCommand } from "./export.ts";
import { exposeCommand } from "./expose.ts";
import { freezeCommand, unfreezeCommand } from "./freeze.ts";
import { historyCommand } from "./history.ts";
import { kraneCommand } from "./krane.ts";
import { listCommand } from "./list.ts";
import { newCommand } from "./new.ts";
import { planCommand } from "./plan.ts";
import { promoteCommand } from "./promote.ts";
import { renderCommand } from "./render.ts";
import { rollbackCommand } from "./rollback.ts";
import { rollingUpdateCommand } from "./rolling-update.ts";
import { rolloutCommand } from "./rollout.ts";
import { runCommand } from "./run.ts";
import { setCommand } from "./set-image.ts";
import { shardCommand } from "./shard.ts";
import { statusCommand } from "./status.ts";
import { versionCommand } from "./version.ts";

/**
 * The commands by name, in the order of the help. Each file loads at start-up, so it imports its operation inside its action.
 */
export const COMMANDS: Readonly<Record<string, () => Command>> = {
  deploy: deployCommand,
  plan: planCommand,
  history: historyCommand,
  rollback: rollbackCommand,
  freeze: freezeCommand,
  unfreeze: unfreezeCommand,
  delete: deleteCommand,
  render: renderCommand,
  promote: promoteCommand,
  abort: abortCommand,
  list: listCommand,
  status: statusCommand,
  drift: driftCommand,
  export: exportCommand,
  rollout: rolloutCommand,
  set: setCommand,
  "rolling-update": rollingUpdateCommand,
  controller: controllerCommand,
  new: newCommand,
  expose: exposeCommand,
  shard: shardCommand,
  addons: addonsCommand,
  run: runCommand,
  krane: kraneCommand,
  completion: completionCommand,
  version: versionCommand,
};
