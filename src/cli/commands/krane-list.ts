import type { Command } from "commander";

export const KRANE_COMMANDS: readonly (() => Command)[] = [];
