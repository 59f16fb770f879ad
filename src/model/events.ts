import type { CheckReading } from "./check-reading.ts";
import type { EnvironmentStage, EnvironmentState } from "./environments.ts";
import type { ObjectId } from "./object.ts";
import type { Problem } from "./problem.ts";
import type { Action, CanaryProgress, Result, State } from "./result.ts";
import type { StatusReport } from "./status-report.ts";

/** A workload's pods: `ready` and `updated` count only the new revision, and `required` of them give a pass. */
export type Progress = { ready: number; updated: number; old: number; required: number; desired: number };

/** `environment` is there when the command runs in an environment of tiderun.yaml. */
export type TiderunEvent = { environment?: string } &
  /** `server` is there when the options chose it, in place of the context's. */
  (
    | { type: "started"; context: string; server?: string; namespace: string; release?: string }
    | {
        type: "lock-waiting";
        holder: string;
        user?: string;
        actor?: string;
        commit?: string;
        pipeline?: string;
        /** The holder is a deploy in its automatic rollback. */
        rollingBack?: boolean;
      }
    | { type: "planned"; revision?: number; writes: number; unchanged: number }
    | { type: "stage"; name: string }
    | { type: "applied"; object: ObjectId; action: Action; detail?: string }
    | { type: "health"; object: ObjectId; state: State; detail: string; progress?: Progress }
    | { type: "scaled"; object: ObjectId; replicaSet: string; current: boolean; from: number; to: number }
    /** Sent when a canary's step, a drain or a watch period begins, and after each look at its checks. Times are in milliseconds. */
    | { type: "observing"; duration: number; remaining: number; canaries: CanaryProgress[]; checks: CheckReading[] }
    | { type: "log"; object: ObjectId; pod: string; container: string; line: string }
    | { type: "note"; message: string }
    | { type: "warning"; warning: Problem }
    | { type: "problem"; problem: Problem }
    | { type: "rolling-back"; toRevision: number }
    | { type: "request"; method: string; path: string; status?: number; milliseconds: number }
    | { type: "status"; report: StatusReport }
    /** Sent by a command on several environments, whenever one of them moves on. */
    | { type: "environment"; environment: string; state: EnvironmentStage | EnvironmentState; reason?: string }
    | { type: "finished"; result: Result }
  );

export type Emit = (event: TiderunEvent) => void;
