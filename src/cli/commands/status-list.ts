import type { Command } from "commander";

export const STATUS_COMMANDS: readonly (() => Command)[] = [];
