// What every operation on a cluster shares: the connection, masked events, and errors turned into results.
import { connect } from "../kube/connect.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { anyOf, type Session, systemClock } from "../kube/runtime.ts";
import type { Cluster } from "../kube/types.ts";
import { hintIn } from "../model/environments.ts";
import type { Emit } from "../model/events.ts";
import type { Problem } from "../model/problem.ts";
import { createRedactor, redactEvent, redactResult } from "../model/redact.ts";
import type { Result } from "../model/result.ts";
import { memberOf } from "./environments/member.ts";
import type { ClusterOptions } from "./options.ts";
import { checkName, refuseEnvironments } from "./validate.ts";

/** A result without what the session fills in. */
export type PartialResult<Extra = unknown> = Pick<Result, "outcome"> &
  Partial<Omit<Result, "warnings">> &
  Partial<Extra>;

/**
 * A deploy that was stopped has failed, though it saw no verdict. Its outcome must not be `unknown`, which invites CI
 * to try again, and it names no revision to go back to, since whoever stopped it is doing that.
 */
function settledIfStopped<R extends PartialResult>(result: R): R {
  const isStopped = result.outcome === "unknown" && result.problems?.some(({ code }) => code === "stopped");
  return isStopped ? { ...result, outcome: "failed", previous: undefined } : result;
}

/**
 * Runs `body` with a connection, and resolves to its result, whose `warnings` are the warning events. A `Refusal`,
 * an `Unreachable`, an `ApiError` or an abort becomes a result too, with `blank` for the operation's own fields.
 */
export async function operate<Extra extends object>(
  options: ClusterOptions & { release?: string; environments?: object },
  blank: Extra,
  body: (session: Session) => Promise<PartialResult<Extra>>,
): Promise<Result & Extra> {
  const { release, environment, onEvent } = options;
  const named = environment === undefined ? {} : { environment };
  const placed = (problem: Problem): Problem =>
    environment && problem.hint ? { ...problem, hint: hintIn(environment, release, problem.hint) } : problem;
  const signal = anyOf(options.signal);
  const redactor = createRedactor(memberOf(options)?.redactor);
  if (options.token) redactor.learn([{ value: options.token, source: "--token" }]);
  const warnings = new Map<string, Problem>();
  const emit: Emit = (event) => {
    if (event.type === "warning") {
      const { code, object, namespace, source, message } = event.warning;
      const identity = [code, object, namespace, source, message].join("\n");
      if (warnings.has(identity)) return;
      warnings.set(identity, placed(event.warning));
    }
    onEvent?.({ ...redactEvent(event, redactor.text), ...named });
  };

  let cluster: Cluster | undefined;
  let { namespace } = options;
  let outcome: PartialResult<Extra> | PartialResult;
  try {
    refuseEnvironments(options);
    if (release !== undefined) checkName("release", release);
    if (namespace !== undefined) checkName("namespace", namespace);
    cluster = await connect({ ...options, emit });
    namespace ??= cluster.defaultNamespace;
    const chosen = options.server || options.cluster ? { server: cluster.server } : {};
    emit({ type: "started", context: cluster.context, ...chosen, namespace, release });
    outcome = await body({
      cluster,
      clock: systemClock,
      emit,
      signal,
      redactor,
      namespace,
      logLines: options.logLines,
    });
  } catch (error) {
    outcome = outcomeOfError(error, signal, false);
  } finally {
    cluster?.close();
  }
  const { outcome: word, revision, problems = [], ...rest } = settledIfStopped(outcome);
  const whole = {
    outcome: word,
    ...named,
    release,
    namespace,
    revision,
    resources: [],
    problems: problems.map(placed),
    warnings: [...warnings.values()],
    ...blank,
    ...rest,
  };
  const result = redactResult<Result & Extra>(whole, redactor.text);
  onEvent?.({ type: "finished", result, ...named });
  return result;
}
