import type { ProblemCode } from "./codes.ts";
import { type Manifest, nameOf } from "./object.ts";

/** Something that went wrong, or a warning. `object` is `Kind/name`, and `source` is `file:line`. */
export type Problem = {
  code: ProblemCode;
  object?: string;
  source?: string;
  message: string;
  hint?: string;
  events?: string[];
  logs?: string[];
};

/** Where a problem with this manifest is. */
export function locationOf({ object, source }: Manifest): Pick<Problem, "object" | "source"> {
  return { object: nameOf(object), ...(source === undefined ? {} : { source }) };
}

/** Ends an operation for reasons that the user can act on. */
export class ProblemError extends Error {
  readonly problems: readonly Problem[];

  constructor(...problems: readonly (Problem | readonly Problem[])[]) {
    const all = problems.flat();
    super(all.map(({ source, object, message }) => [source, object, message].filter(Boolean).join(": ")).join("\n"));
    this.problems = all;
  }
}

/** Bad usage or input, or a failed check. */
export class Refusal extends ProblemError {
  override readonly name = "Refusal";
}

/** Contact with the cluster or the lock was lost, or never had, so nothing more can be known or done. */
export class Unreachable extends ProblemError {
  override readonly name = "Unreachable";
}

export function misuse(message: string, hint?: string): Refusal {
  return new Refusal({ code: "usage", message, ...(hint && { hint }) });
}

export function refuseIfAny(problems: readonly Problem[]): void {
  if (problems.length > 0) throw new Refusal(problems);
}
