import type { Command } from "commander";
import { CONTROLLER_COMMANDS } from "./controller-list.ts";
import { GENERATOR_COMMANDS } from "./generators-list.ts";
import { KRANE_COMMANDS } from "./krane-list.ts";
import { STATUS_COMMANDS } from "./status-list.ts";
import { addonsCommand } from "./addons.ts";
import { completionCommand } from "./completion.ts";
import { deleteCommand } from "./delete.ts";
import { deployCommand } from "./deploy.ts";
import { historyCommand } from "./history.ts";
import { planCommand } from "./plan.ts";
import { abortCommand, promoteCommand } from "./promote.ts";
import { ROLLOUT_COMMANDS } from "./rollout-list.ts";
import { renderCommand } from "./render.ts";
import { rollbackCommand } from "./rollback.ts";

/** In the order of the help. Each file loads at start-up, so it imports its operation inside its action. */
export const COMMANDS: readonly (() => Command)[] = [
  deployCommand,
  planCommand,
  historyCommand,
  rollbackCommand,
  deleteCommand,
  renderCommand,
  promoteCommand,
  abortCommand,
  ...STATUS_COMMANDS,
  ...ROLLOUT_COMMANDS,
  ...CONTROLLER_COMMANDS,
  ...GENERATOR_COMMANDS,
  addonsCommand,
  ...KRANE_COMMANDS,
  completionCommand,
];
