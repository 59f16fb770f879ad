import type { Command } from "commander";
import { exposeCommand } from "./expose.ts";
import { newCommand } from "./new.ts";
import { shardCommand } from "./shard.ts";

export const GENERATOR_COMMANDS: readonly (() => Command)[] = [newCommand, exposeCommand, shardCommand];
