import { randomBytes } from "node:crypto";
import { POD_TEMPLATE, readSource, runOneOff } from "../../commands/one-off.ts";
import { operate } from "../../commands/session.ts";
import { waitOptionsOf } from "../../commands/validate.ts";
import { type Overrides, podFrom, runningOnce } from "../../generators/one-off-pod.ts";
import { checkAnnotations } from "../../model/annotations.ts";
import { refuseIfAny } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import { learnEncryptedBehind } from "../../release/behind.ts";
import { type KraneOptions, requireNamespace } from "./options.ts";

export type KraneRunOptions = KraneOptions & Pick<Overrides, "command" | "args" | "env"> & { template: string };

const POD_LIMIT = 600_000;

/** As in krane, the pod keeps its labels and is never deleted. */
export function kraneRun(options: KraneRunOptions): Promise<Result> {
  const { template, command, args, env, wait } = options;
  return operate(options, {}, async (session) => {
    const waits = waitOptionsOf(options);
    await requireNamespace(session);
    const source = await readSource(session, POD_TEMPLATE, template);
    await learnEncryptedBehind(session, [source]);
    const pod = podFrom(source, { container: "task-runner", command, args, env }, randomBytes(8).toString("hex"));
    refuseIfAny(checkAnnotations({ object: pod }).problems);
    session.emit({ type: "stage", name: "run" });
    const { outcome, problems, resources } = await runOneOff(session, wait === false ? pod : runningOnce(pod), {
      waits,
      wait,
      defaults: { timeout: waits.timeout === undefined ? POD_LIMIT : Infinity },
    });
    return { outcome, problems, resources };
  });
}
