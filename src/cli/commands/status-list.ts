import type { Command } from "commander";
import { exportCommand } from "./export.ts";
import { statusCommand } from "./status.ts";

export const STATUS_COMMANDS: readonly (() => Command)[] = [statusCommand, exportCommand];
