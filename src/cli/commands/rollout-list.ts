import type { Command } from "commander";
import { rolloutCommand } from "./rollout.ts";
import { setCommand } from "./set-image.ts";

export const ROLLOUT_COMMANDS: readonly (() => Command)[] = [rolloutCommand, setCommand];
