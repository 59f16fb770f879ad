export { type Assessment, assessHealth } from "./health/assess.ts";
export type { Progress, TiderunEvent } from "./model/events.ts";
export type { ProblemCode } from "./model/codes.ts";
export type { KubeObject, ObjectId } from "./model/object.ts";
export type { Problem } from "./model/problem.ts";
export type * from "./model/result.ts";
export { deleteRelease, planDelete } from "./operations/delete.ts";
export { deploy } from "./operations/deploy.ts";
export { history, type HistoryOptions, type HistoryResult } from "./operations/history.ts";
export type * from "./operations/options.ts";
export { plan } from "./operations/plan.ts";
export { render, type RenderOptions, type RenderResult } from "./operations/render.ts";
export { planRollback, rollback, type RollbackPlan } from "./operations/rollback.ts";
export { abort, promote } from "./operations/promote.ts";
export {
  rolloutHistory,
  type RolloutHistoryOptions,
  type RolloutHistoryResult,
  type RolloutRevision,
} from "./operations/rollout/history.ts";
export type * from "./operations/rollout/options.ts";
export { rolloutPause, rolloutResume } from "./operations/rollout/pause.ts";
export { rolloutRestart } from "./operations/rollout/restart.ts";
export { rolloutRetry } from "./operations/rollout/retry.ts";
export { setImage, type SetImageOptions } from "./operations/rollout/set-image.ts";
export { rolloutStatus, type RolloutStatusOptions } from "./operations/rollout/status.ts";
export { rolloutUndo, type RolloutUndoOptions } from "./operations/rollout/undo.ts";
export type { AddonResult } from "./operations/addons/pass.ts";
export { type AddonsOptions, type AddonsResult, planAddons, syncAddons } from "./operations/addons/sync.ts";
export type { AppAddress } from "./generate/addresses.ts";
export { expose, type ExposeOptions } from "./operations/expose.ts";
export type { GeneratorResult } from "./operations/generators/result.ts";
export { newApp, type NewOptions, type NewResult } from "./operations/new.ts";
export { shard, type ShardOptions, type TrackOptions } from "./operations/shard.ts";
export { run, type RunOptions, type RunResult } from "./operations/run.ts";
export { controller, type ControllerOptions, type LogEntry } from "./controller/controller.ts";
export { rollingUpdate, type RollingUpdateOptions } from "./operations/rolling-update/rolling-update.ts";
export type * from "./model/status-report.ts";
export { exportManifests, type ExportOptions, type ExportResult } from "./operations/export.ts";
export { status, type StatusOptions, type StatusResult } from "./operations/status.ts";
