import type { Command } from "commander";

export const GENERATOR_COMMANDS: readonly (() => Command)[] = [];
