export { type Assessment, assessHealth } from "./health/assess.ts";
export { createCredentialCache, type CredentialCache } from "./kube/credential-cache.ts";
export type { Progress, TiderunEvent } from "./model/events.ts";
export type { CheckReading, Tally } from "./model/check-reading.ts";
export type { ProblemCode } from "./model/codes.ts";
export type * from "./model/judging.ts";
export type { Freeze } from "./model/freeze.ts";
export type { KubeObject, ObjectId } from "./model/object.ts";
export type { Problem } from "./model/problem.ts";
export type * from "./model/result.ts";
export { type Config, type ConfigOptions, type Environment, readConfig } from "./commands/config.ts";
export type { Override } from "./sources/options.ts";
export { deleteRelease, planDelete } from "./commands/delete.ts";
export { deploy } from "./commands/deploy.ts";
export { type EnvironmentCommands, type EnvironmentsOptions, inEnvironments } from "./commands/environments.ts";
export type {
  EnvironmentResult,
  EnvironmentsResult,
  EnvironmentStage,
  EnvironmentState,
} from "./model/environments.ts";
export { freeze, type FreezeOptions, unfreeze } from "./commands/freeze.ts";
export { history, type HistoryOptions, type HistoryResult } from "./commands/history.ts";
export type * from "./commands/options.ts";
export { type DeployPlanResult, plan } from "./commands/plan.ts";
export type * from "./model/saved-plan.ts";
export { render, type RenderOptions, type RenderResult } from "./commands/render.ts";
export { planRollback, rollback, type RollbackPlan } from "./commands/rollback.ts";
export { abort } from "./commands/abort.ts";
export { promote } from "./commands/promote.ts";
export {
  rolloutHistory,
  type RolloutHistoryOptions,
  type RolloutHistoryResult,
  type RolloutRevision,
} from "./commands/rollout/history.ts";
export type * from "./commands/rollout/options.ts";
export { rolloutPause, rolloutResume } from "./commands/rollout/pause.ts";
export { rolloutRestart, type RolloutRestartOptions } from "./commands/rollout/restart.ts";
export { rolloutRetry } from "./commands/rollout/retry.ts";
export { setImage, type SetImageOptions } from "./commands/rollout/set-image.ts";
export { setImageLocally } from "./commands/rollout/set-image-locally.ts";
export { rolloutStatus, type RolloutStatusOptions } from "./commands/rollout/status.ts";
export { rolloutUndo, type RolloutUndoOptions } from "./commands/rollout/undo.ts";
export type { AddonResult } from "./commands/addons/pass.ts";
export { type AddonsOptions, type AddonsResult, planAddons, syncAddons } from "./commands/addons/sync.ts";
export type { AppAddress } from "./generators/addresses.ts";
export { expose, type ExposeOptions } from "./commands/expose.ts";
export type { GeneratorResult } from "./commands/generators/result.ts";
export { newApp, type NewOptions, type NewResult } from "./commands/new.ts";
export { shard, type ShardOptions, type TrackOptions } from "./commands/shard.ts";
export { run, type RunOptions, type RunResult } from "./commands/run.ts";
export { controller, type ControllerOptions, type LogEntry } from "./controller/controller.ts";
export { rollingUpdate, type RollingUpdateOptions } from "./compat/rolling-update/rolling-update.ts";
export type { ChartSource } from "./sources/options.ts";
export type * from "./model/status-report.ts";
export { exportManifests, type ExportOptions, type ExportResult } from "./commands/export.ts";
export { status, type StatusOptions, type StatusResult } from "./commands/status.ts";
export { drift, type DriftResult } from "./commands/drift.ts";
export type * from "./model/drift.ts";
export { list, type ListedRelease, type ListOptions, type ListResult } from "./commands/list.ts";
