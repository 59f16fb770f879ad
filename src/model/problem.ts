import type { Mistake } from "../util/shape.ts";
import type { ProblemCode } from "./codes.ts";
import { type KubeObject, type Manifest, nameOf, type ObjectId } from "./object.ts";

/** Something that went wrong, or a warning. `object` is `Kind/name`, and `source` is `file:line`. */
export type Problem = {
  code: ProblemCode;
  /** In the result of several environments, the one that it is about. */
  environment?: string;
  object?: string;
  /** The namespace of `object`, when it has one and that is known. */
  namespace?: string;
  source?: string;
  message: string;
  hint?: string;
  events?: string[];
  logs?: string[];
};

/** The fields of a problem that say which object it is about. */
export function about(subject: KubeObject | ObjectId): Pick<Problem, "object" | "namespace"> {
  const { namespace } = "metadata" in subject ? subject.metadata : subject;
  return { object: nameOf(subject), ...(namespace ? { namespace } : {}) };
}

export function isAbout(problem: Problem, subject: KubeObject | ObjectId): boolean {
  const { object, namespace } = about(subject);
  return problem.object === object && problem.namespace === namespace;
}

/** The fields of a problem that say which manifest it is about, and where that was written. */
export function locationOf({ object, source }: Manifest): Pick<Problem, "object" | "namespace" | "source"> {
  return { ...about(object), ...(source === undefined ? {} : { source }) };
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

/** Refuses the mistakes in options that came from code, and so have no line. */
export function refuseMistakes(mistakes: readonly Mistake[]): void {
  refuseIfAny(mistakes.map(({ path: _path, ...words }) => ({ code: "usage", ...words })));
}

export function refuseIfAny(problems: readonly Problem[]): void {
  if (problems.length > 0) throw new Refusal(problems);
}

/** The problem for an error that nothing expected. */
export function faultProblem(error: unknown): Problem {
  const message = error instanceof Error ? (error.stack ?? error.message) : String(error);
  const hint = "This is a fault in tiderun. Please report it, with the command that you ran.";
  return { code: "internal-error", message, hint };
}
