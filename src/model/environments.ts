// What a command on several environments comes to.
import type { Result } from "./result.ts";

/**
 * How an environment's part in a command ended. `unproven` is a success whose watch period had no evidence, `failed`
 * any outcome but success, and `skipped` an environment in which there was nothing for the command to do.
 */
export type EnvironmentState = "succeeded" | "held" | "unproven" | "failed" | "skipped" | "not-started";

/** Where an environment is before that. */
export type EnvironmentStage = "checking" | "waiting" | "running" | "taking-back";

export type EnvironmentResult<R extends Result = Result> = {
  environment: string;
  state: EnvironmentState;
  /** Why it was skipped or not started, or why `rollbackEnvs` left it as it is. */
  reason?: string;
  /** What the command gives for this environment alone. */
  result?: R;
  /** This command gave it a new revision, which passed or is held. */
  changed?: boolean;
  /** The rollback that `rollbackEnvs` ran here. */
  takenBack?: Result;
};

/** `problems` and `warnings` are those of every environment, and each names its own. */
export type EnvironmentsResult<R extends Result = Result> = Result & {
  environments: EnvironmentResult<R>[];
  /** After `promote`: the environments that the held deploy never reached, and the `images` that it was given. */
  remaining?: { environments: string[]; images?: Record<string, string> };
};

const COMMANDS = "deploy|plan|promote|abort|rollback|freeze|unfreeze|delete|history|status|drift";

/** Adds `--env` to the commands that a hint suggests. Without it they would go to the current context, or be refused. */
export function hintIn(environment: string, release: string | undefined, hint: string): string {
  const command = new RegExp(String.raw`\btiderun (?:${COMMANDS})\b(?: ([a-z\d-]+))?`, "g");
  return hint.replaceAll(command, (whole, word?: string) =>
    word === undefined || word === release
      ? `${whole} --env ${environment}`
      : `${whole.slice(0, -word.length)}--env ${environment} ${word}`,
  );
}
