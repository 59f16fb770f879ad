import type { Command } from "commander";
import { controllerCommand } from "./controller.ts";
import { rollingUpdateCommand } from "./rolling-update.ts";

export const CONTROLLER_COMMANDS: readonly (() => Command)[] = [rollingUpdateCommand, controllerCommand];
