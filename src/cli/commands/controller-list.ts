import type { Command } from "commander";

export const CONTROLLER_COMMANDS: readonly (() => Command)[] = [];
